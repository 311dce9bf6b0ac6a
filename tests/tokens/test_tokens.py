import json
import lzma
from statistics import median

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.recordings import recorded_prose, review_diffs
from harness.bot.conduct import assumed_answer, rehearse
from harness.bot.review_plan import review_plan_for
from harness.commands.calibrate.probes import WORDS
from harness.core.change import Change
from harness.core.prompt import size
from harness.fit.load import Bot, load
from harness.prices.book import load_book
from harness.prices.facts import Model
from harness.tokens import counter
from harness.tokens.counter import counter_for
from harness.tokens.lines import LineCounter
from harness.tokens.overheads import overheads_for
from tests.support import diff_text, needs_ctok, process, write


def counter_of(name):
    return counter_for(load_book().model(name))


@needs_ctok
def test_all_17_recorded_prompt_counts(shared):
    counted, reported = [], []
    for path in sorted((shared / "seed-run").glob("*.requests.jsonl")):
        usage = path.with_name(path.name.replace("requests", "usage")).read_text().splitlines()
        for request, row in zip(path.read_text().splitlines(), usage, strict=False):
            counted.append(
                counter_of("claude-opus-4.6").request([m["content"] for m in json.loads(request)["messages"]])
            )
            reported.append(json.loads(row)["usage"]["prompt_tokens"])
    assert len(counted) == 17
    assert counted == reported


PIECES = [
    "a",
    "it",
    "s",
    "ll",
    "The",
    "HTTP",
    "x",
    "'",
    '"',
    " ",
    "  ",
    "\n",
    "\r\n",
    "\r",
    "\t",
    "0",
    "42",
    "12345",
    "(",
    "),",
    "=",
    "_",
    "é",
    "\u0301",
    "\u0338",
    "\u2019",
    "中",
    "😀",
    "\x01",
    "\x00",
    "\xa0",
    "٣",
]


@needs_ctok
@pytest.mark.parametrize(
    ("model", "family", "frame"), [("claude-opus-4-6", "3.0", 7), ("claude-sonnet-5-6", "4.8", 6)]
)
@settings(max_examples=400)
@given(parts=st.lists(st.sampled_from(PIECES) | st.text(max_size=2), min_size=1, max_size=25))
def test_the_fast_claude_count_equals_ctoks(model, family, frame, parts):
    import ctok

    text = "".join(parts)
    assert counter_of(model).count(text) == (ctok.token_count(text, family) - frame if text else 0)


@needs_ctok
def test_a_historys_sum_equals_ctoks_when_counted_on_several_cores(shared):
    import ctok

    commits = (
        lzma.decompress((shared / "histories/flask-500.log.xz").read_bytes())
        .decode()
        .split("\ncommit ")[1:25]
    )
    diffs = [commit.partition("\n\n")[2][:9000].rpartition("\n")[0].rstrip("\n") + "\n" for commit in commits]
    diffs = [diff for diff in diffs if diff.strip()]
    log = "".join(f"commit {n:040x} {1_700_000_000 + n}\n\n{diff}" for n, diff in enumerate(diffs * 8))
    assert len(log) > 400_000
    out, _ = process(
        "forecast", write("log", log), "--no-default-excludes", "--mode", "naive", "--json"
    ).communicate()
    assert json.loads(out)["diff_tokens"] == 8 * sum(ctok.token_count(diff, "4.8") - 6 for diff in diffs)


def test_the_openai_count_equals_tiktokens(shared, monkeypatch):
    import tiktoken

    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(shared / "tiktoken"))
    texts = review_diffs(shared)
    texts.append('+STOP = "<|endoftext|>"\n')
    encoding = tiktoken.get_encoding("o200k_base")
    assert counter_of("gpt-4o").many(texts) == [len(encoding.encode_ordinary(text)) for text in texts]


@pytest.mark.parametrize("model", [pytest.param("claude-opus-4-6", marks=needs_ctok), "gpt-4o"])
@pytest.mark.parametrize("mode", ["naive", "cache", "combined"])
def test_segments_add_up_to_the_count_of_the_whole_messages(model, mode):
    pipeline = load(Bot()).setup(model).whole
    change = Change("diff", (counter_of(model).count(diff_text(20)),), diff_text(20))
    for request in rehearse(review_plan_for(pipeline, mode), change, assumed_answer):
        messages = [
            "".join(s.text for s in request.prompt if s.speaker == speaker) for speaker in ("system", "user")
        ]
        counted = size(request.prompt) - request.template.schema_tokens
        assert counted == pytest.approx(counter_of(model).request(messages), abs=2)


@pytest.fixture
def without_ctok(monkeypatch):
    monkeypatch.setattr(counter, "find_spec", lambda name: None)
    return lambda family: counter._counter.__wrapped__(f"claude-{family}", 1)


@needs_ctok
@pytest.mark.parametrize(("family", "on_code", "on_prose"), [("3.0", 0.025, 0.045), ("4.8", 0.035, 0.085)])
def test_without_ctok_the_error_is_as_labelled(shared, without_ctok, family, on_code, on_prose):
    """Against ctok, on text that the weights were not fitted to."""
    from harness.tokens.claude import ClaudeCounter

    estimate = without_ctok(family)
    for texts, most in ((review_diffs(shared), on_code), (recorded_prose(shared), on_prose)):
        pairs = zip(estimate.many(texts), ClaudeCounter(family)(texts), strict=True)
        errors = [ours / theirs - 1 for ours, theirs in pairs]
        assert median(map(abs, errors)) < most
        assert 1 + max(errors) <= estimate.overcount
    assert (
        f"estimated, typically {on_code - 0.005:.0%} off on code and {on_prose - 0.005:.0%}" in estimate.label
    )


@pytest.mark.parametrize("model", ["gpt-4o", "gpt-4", "claude-opus-4-6", "claude-sonnet-5-6"])
@settings(max_examples=100)
@given(parts=st.lists(st.sampled_from([*PIECES, "\n", "\n+", "\n/", ".\n"]), min_size=5, max_size=40))
def test_counting_by_lines_gives_the_same_count(model, parts):
    text = "".join(parts) + "\nsome words" * 200 + "".join(reversed(parts))
    whole = counter_of(model)
    estimated = "typically" in whole.label
    assert LineCounter(whole)(text) == pytest.approx(whole.count(text), abs=estimated)


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        # The makers' own worked examples.
        ("claude-sonnet-4-6", (200, 200), "auto", 54),
        ("claude-sonnet-4-6", (1000, 1000), "auto", 1334),
        ("gpt-4o", (1024, 1024), "auto", 765),
        ("gpt-4o", (2048, 4096), "auto", 1105),
        ("gpt-4o", (4096, 8192), "low", 85),
        ("gpt-4.1-mini", (1024, 1024), "auto", 1659),  # 1,024 patches
        ("gpt-4.1-nano", (1800, 2400), "auto", 3572),  # 1,452 patches
        ("gpt-6-astra", (2048, 2048), "high", 3000),
        ("gpt-6-astra", (4096, 512), "high", 2458),
        ("gemini-3.8-flash", (300, 200), "auto", 1120),
        # Scaled down to each one's most.
        ("claude-sonnet-4-6", (4000, 3000), "auto", 1568),
        ("claude-opus-4-7", (4000, 3000), "auto", 4784),
        ("claude-sonnet-4-6", (3136, 300), "auto", 314),
    ],
)
def test_an_image_costs_what_its_size_does(model, size, detail, tokens):
    assert overheads_for(model).image.tokens(*size, detail) == tokens


@pytest.mark.parametrize(
    ("name", "tokens"),
    [
        ("us.anthropic.claude-sonnet-4-5-20250929-v1:0", 496),
        ("claude-sonnet-4-0", 313),
        ("claude-3-5-haiku-latest", 264),
        ("claude-opus-4-6", 497),
        ("claude-opus-4-7", 675),
        ("claude-sonnet-5", 354),
        ("claude-sonnet-5-6", 286),
    ],
)
def test_each_claude_gets_its_own_prompt_for_tools(name, tokens):
    assert overheads_for(name).tools == tokens


def test_tiktoken_names_the_encoding_of_a_model_that_the_book_does_not():
    assert "cl100k_base" in counter_for(Model("gpt-4")).label
    assert "not measured" in counter_for(Model("mystery")).label


@pytest.mark.parametrize(
    "model",
    [
        "gpt-4o",
        pytest.param("claude-opus-4-6", marks=needs_ctok),
        pytest.param("claude-sonnet-5-6", marks=needs_ctok),
    ],
)
def test_calibration_words_are_one_token_each(model):
    assert counter_of(model).count(" ".join(WORDS)) == len(WORDS)


@needs_ctok
@settings(max_examples=300)
@given(gap=st.text(st.sampled_from("    \n\n\t0017''\"+-.,()[]#*=_"), min_size=1, max_size=30))
def test_a_gap_cut_at_its_joints_equals_ctoks(gap):
    import ctok

    assert (
        counter_of("claude-sonnet-5-6").count(f"one{gap}two") == ctok.token_count(f"one{gap}two", "4.8") - 6
    )
