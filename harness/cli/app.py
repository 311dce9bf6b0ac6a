"""The group that the commands join. Each imports its job when it runs, so `--help` stays quick."""

from collections.abc import Callable

from click import Command, Group, Parameter, version_option

from harness import __version__


def _example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  harness {command}" for command in commands)


app = Group(
    "harness",
    help=(
        "Audit, forecast and cut the bill of a multi-agent code-review bot.\n\n"
        "Nothing is sent without --approve-transmission. Exit codes: 0 done, 1 bad input or refused, "
        "2 a cache guard failed or a variant loses, 3 incomplete or undecided, 130 interrupted."
    ),
    epilog=_example("advise sample", "compare sample", "forecast .", "run --mode cache"),
    context_settings={"help_option_names": ["-h", "--help"]},
)
version_option(__version__, message="harness %(version)s")(app)


def command(*parameters: Parameter, examples: list[str]) -> Callable[[Callable[..., int]], Command]:
    """A command returns its exit code."""
    return app.command(params=list(parameters), epilog=_example(*examples))
