"""The entry point: every way of ending becomes one line and one exit code."""

import gc
import io
import sys
from collections.abc import Sequence

from click.exceptions import ClickException, Exit, NoSuchOption

# Importing a command adds it.
from harness.cli import advise, audit, bench, capture, check, compare, prices, reviews  # noqa: F401
from harness.cli.app import app
from harness.cli.output import warn
from harness.core.errors import HarnessError
from harness.support.progress import LedgerLost

_BOTS_OWN = {
    "harness compare": " If it is your bot's, put the bot's whole command in quotes.",
    "harness capture": " If it is your bot's, put -- before the bot's command.",
}


def execute(arguments: Sequence[str]) -> int:
    try:
        # Not `app.main`, which would turn usage errors into exit 2, the cache guard's code.
        with app.make_context("harness", list(arguments or ["--help"])) as context:
            return int(app.invoke(context) or 0)
    except Exit as done:
        return done.exit_code
    except ClickException as error:
        place = getattr(getattr(error, "ctx", None), "command_path", "harness")
        hint = _BOTS_OWN.get(place, "") if isinstance(error, NoSuchOption) else ""
        return _fail(f"{error.format_message()}{hint} See `{place} --help`.", 1)
    except HarnessError as error:
        return _fail(str(error), 1)
    except KeyboardInterrupt as error:
        kept = f" What was recorded is in {error.run_dir}." if hasattr(error, "run_dir") else ""
        return _fail(f"Interrupted.{kept}", 130)
    except UnicodeEncodeError as error:
        return _fail(f"{error.object[:60]!r} is not valid Unicode. Retype it, or save it as UTF-8.", 1)
    except MemoryError:
        return _fail("Out of memory. Give it less input at once.", 1)
    except LedgerLost as error:
        return _fail(f"{error} Make room; `harness report` shows what was recorded.", 3)
    except OSError as error:
        return _fail(
            f"{error.filename or 'A file'}: {error.strerror or error}. Check the path, its rights and the"
            " free space.",
            1,
        )


def _fail(message: str, code: int) -> int:
    warn(f"harness: {message}")
    return code


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    gc.set_threshold(50_000)  # imports and jobs make many objects, and few that form cycles
    code = execute(sys.argv[1:])
    gc.freeze()  # the process is ending, and a last collection would walk every vocabulary
    sys.exit(code)
