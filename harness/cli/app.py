"""The group that the commands join. Each imports its job when it runs, so `--help` stays quick."""

from collections.abc import Callable

from click import Command, Context, Group, HelpFormatter, Parameter, version_option

from harness import __version__

_SECTIONS = {
    "If you have a bot": ("audit", "advise", "compare", "capture", "check"),
    "If you are planning one": ("forecast", "run", "sweep", "bench", "init"),
    "For both": ("prices", "calibrate", "report"),
}


def _example(*commands: str) -> str:
    return "\b\nExample:\n" + "\n".join(f"  harness {command}" for command in commands)


class _Sections(Group):
    def format_commands(self, ctx: Context, formatter: HelpFormatter) -> None:
        for title, names in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(f"{name:9}", self.commands[name].get_short_help_str(90)) for name in names]
                )


app = _Sections(
    "harness",
    help=(
        "Cut the bill of a code-review bot, and show that it still catches what it caught.\n\n"
        "Nothing is sent without --approve-transmission. Exit codes: 0 done, 1 bad input or refused, "
        "2 a check failed or a variant loses, 3 incomplete or undecided, 130 interrupted."
    ),
    epilog=_example("advise sample", "compare sample", "forecast ."),
    context_settings={"help_option_names": ["-h", "--help"]},
)
version_option(__version__, message="harness %(version)s")(app)


def command(*parameters: Parameter, examples: list[str]) -> Callable[[Callable[..., int]], Command]:
    """A command returns its exit code."""
    return app.command(params=list(parameters), epilog=_example(*examples))
