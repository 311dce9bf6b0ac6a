"""Input past these sizes is refused. docs/performance.md lists them."""

MB = 1_000_000

DIFF_BYTES = 16 * MB  # about four times the largest context window
CONFIG_BYTES = 1 * MB  # a scenario, a price book or a labels file
REQUESTS_BYTES = 256 * MB
REQUESTS = 2_000  # in one file for check, or one capture
DOCUMENT_BYTES = 200 * MB  # a file that is held whole: a CSV, a JSON array, a ledger
LINE_CHARACTERS = 32 * MB
STREAM_BYTES = 20_000 * MB  # a log or history, decompressed
EXPANSION = 1_000  # decompressed bytes for each compressed one, once past DOCUMENT_BYTES
BOT_FILES = 50_000  # under one of a bot's own folders, which compare copies for each review
LOG_FILES = 200_000
LOG_LINES = 100_000_000
LOG_CALLS = 20_000_000
CALL_DOLLARS = 10**9  # a cost that a row states; a larger one is not used
UNREADABLE_LINES = 100_000
ROWS = 1_000_000  # in a CSV that is not a log
NESTING = 32
YAML_NODES = 100_000  # with aliases expanded
ROLES = 100
STAGES = 20
TURNS = 100
REPEATS = 100
CALLS = 100_000  # in one run, turns and repeats included
SWEEP_POINTS = 2_500
