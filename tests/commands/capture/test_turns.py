"""The tool turns that `capture` plays unasked, and what `check` then sees."""

import json
import os
import sys
from pathlib import Path

import pytest

from harness.api import capture, check
from harness.relay.answers import Script, answer
from harness.relay.source_files import SourceFiles
from harness.wire.sent import read_request
from tests.support import ROOT, commit, diff_text, git, needs_ctok, write

AGENT = Path(__file__).with_name("agent.py")
RELEASED = ROOT / "tests/released/0.2.0/capture"
CODE = "".join(f"def step_{n}(value):\n    return value + {n}\n" for n in range(300))


def captured(style, diff="../change.diff", **options):
    path = f"../{style}.jsonl"
    assert capture(
        path, [sys.executable, "-S", str(AGENT), style, str(diff)], overlap_ms=1, **options
    ).complete
    return path


@pytest.fixture
def repo(monkeypatch):
    commit({"app.py": CODE, "lib.py": CODE.replace("step", "part")})
    write("change.diff", diff_text(20, "app.py") + diff_text(20, "lib.py"))
    monkeypatch.chdir("repo")


def test_by_default_the_gate_sees_that_history_caching_was_removed(repo):
    base, head = captured("cached"), captured("system-only")
    assert [call.turn for call in check(base).calls] == [1, 2, 3] * 2
    assert check(base).ok
    result = check(head, baseline=base)
    assert ([problem.cause for problem in result.problems], result.unseen_turns) == (
        ["history_uncached"],
        None,
    )
    assert result.baseline.increase > 0


def test_with_no_tool_called_check_says_so_on_its_first_lines(cli, repo):
    path = captured("system-only", call_tools=["none"])
    ran = cli("check", path)
    assert (ran.code, "Later turns were not seen" in " ".join(ran.out.splitlines()[:8])) == (0, True)
    assert "::warning title=harness check::Later turns" in cli("check", path, "--github").out


def test_a_bot_that_forgets_its_earlier_calls_is_still_sent_to_read_only_twice(repo):
    assert len(Path(captured("forgetful")).read_text().splitlines()) == 6


@needs_ctok
def test_a_capture_of_release_0_2_0_opens_with_the_same_figures(cli):
    flags = "--json", "--reviews-per-month", 400, "--prices", "2027-01-02.1"
    then = json.loads((RELEASED / "printed.json").read_text())
    now = cli("check", RELEASED / "requests.jsonl", *flags).json
    for problem in (*then["problems"], *now["problems"]):
        del problem["message"]
    same = then.keys() - {"notes", "baseline"}
    assert {key: now[key] for key in same} == {key: then[key] for key in same}


@needs_ctok
def test_a_capture_of_release_0_2_0_is_a_baseline_for_one_with_more_turns(repo):
    head = captured("timestamp", ROOT / "scenarios/cases/rename-helper/change.diff")
    result = check(head, baseline=RELEASED / "requests.jsonl", max_increase=0.001, prices="2027-01-02.1")
    assert (result.ok, [problem.looks_like for problem in result.existing]) == (True, ["a timestamp"])
    printed = json.loads((RELEASED / "printed.json").read_text())["baseline"]["cost"]
    assert (str(result.baseline.cost), result.baseline.turns_left_out) == (printed, 4)
    assert result.cost > 2 * result.baseline.cost


def reply(tools, prompt="Review.", command=(), **script):
    body = {"messages": [{"role": "user", "content": prompt}], "tools": tools}
    return answer(
        read_request(body, 0), Script(**script or {"reads": True}, files=SourceFiles(Path(), command))
    )


def tool(name, required=("path",), **properties):
    properties = {key: {"type": "string"} for key in required} | properties
    return {"name": name, "input_schema": {"type": "object", "properties": properties, "required": required}}


def test_it_picks_only_a_tool_that_reads(repo):
    others = [tool(name) for name in ("Bash", "write_file", "read_and_delete", "mark_read", "exec", "grep")]
    assert reply(others).tool is None
    assert reply([*others, tool("Read")]).tool.name == "Read"


def test_arguments_are_the_required_ones(repo):
    prompt, pages = diff_text(1, "lib.py"), {"type": "string"}
    assert reply([tool("read_file", pages=pages)], prompt).arguments == {"path": "lib.py"}
    assert reply([tool("read_file", ["name"])], prompt).arguments == {"name": "lib.py"}
    whole = tool("Read", ["file_path"], file_path={"description": "The absolute path"}, pages=pages)
    assert reply([whole], prompt).arguments == {"file_path": str(Path("lib.py").resolve())}
    assert list(reply([tool("Agent", ["prompt"], model=pages)], call_tools=("Agent",)).arguments) == [
        "prompt"
    ]


def test_a_sub_agent_that_we_started_starts_no_more(repo):
    agent = [tool("Agent", ["prompt"])]
    prompt = reply(agent, call_tools=("Agent",)).arguments["prompt"]
    assert reply(agent, prompt, call_tools=("Agent",)).tool is None


UNSAFE = [
    ".env",
    ".ci/deploy.py",
    "local_settings.py",
    "keys.yaml",
    "link.py",
    "new.py",
    "../up.py",
    "a;b.py",
]


def test_the_file_is_tracked_source_and_never_hidden_or_ignored():
    os.mkdir("repo")
    git("init", "-q")
    os.symlink(".env", "repo/link.py")
    commit(dict.fromkeys([".env", ".ci/deploy.py", "local_settings.py", "keys.yaml", "a;b.py"], CODE))
    for name, text in {".gitignore": "local_*", "new.py": CODE, "../up.py": CODE}.items():
        write(f"repo/{name}", text)

    def chosen(changed):
        files = SourceFiles(Path("repo"))
        return {files.choose(changed, turn) for turn in range(9)}

    assert chosen(UNSAFE) == {"harness_example.py"}
    for name in ("a.py", "b.go"):
        write(f"repo/{name}", CODE)
        git("add", name)
    assert (chosen(UNSAFE), chosen([]), chosen([*UNSAFE, "b.go"])) == (
        {"a.py", "b.go"},
        {"a.py", "b.go"},
        {"b.go"},
    )


def test_a_range_in_the_command_names_the_change():
    commit({f"{name}.py": CODE for name in "abcdef"})
    git("checkout", "-q", "-b", "change")
    commit({"c.py": "x = 1\n"})
    files = SourceFiles(Path("repo"), ["claude", "-p", "Hm...well. /code-review main...HEAD"])
    assert {files.choose([], turn) for turn in range(6)} == {"c.py"}


def test_outside_a_repository_only_a_file_of_the_diff_is_named():
    write("app.py", CODE)
    write("private.py", CODE)
    files = SourceFiles(Path())
    assert (files.choose(["app.py"], 0), files.choose([], 0)) == ("app.py", "harness_example.py")
