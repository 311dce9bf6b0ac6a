"""A scripted model that makes a real bot read a file, start sub-agents and answer.

The prompt says how deep to go: under `task(2)` the bot starts a sub-agent, which starts one of its own.
"""

import itertools
import json
import re

from tests.real.reviews import EMPTY_LIST, in_prose
from tests.standins import Reply, ToolCall

TASK = re.compile(r"Review app\.py with (\d) levels of help")
OWN_CALLS = ("tool_use", "function_call", "tool_result")


def task(levels):
    return f"Review app.py with {levels} levels of help."


def claude_steps(repo, prompt, background=False):
    delegate = {"description": "Review", "prompt": prompt, "model": "haiku", "run_in_background": background}
    return [ToolCall("Read", {"file_path": f"{repo}/app.py"}), ToolCall("Agent", delegate)]


def claude_background_steps(repo, prompt):
    return claude_steps(repo, prompt, background=True)


def codex_steps(repo, prompt, forking=False):
    delegate = {"task_name": "helper", "message": prompt}
    delegate |= {"fork_turns": "all"} if forking else {"fork_turns": "none", "model": "gpt-6-luna"}
    return [
        ToolCall("functions.exec", f'text(await tools.exec_command({{cmd: "cat {repo}/app.py"}}))'),
        ToolCall("collaboration.spawn_agent", delegate),
        ToolCall("collaboration.wait_agent", {}),
    ]


def codex_forking_steps(repo, prompt):
    """The sub-agent starts from a copy of its parent's history, as it does by default."""
    return codex_steps(repo, prompt, forking=True)


def gemini_steps(repo, prompt):
    delegate = {"agent_name": "generalist", "prompt": prompt}
    return [ToolCall("read_file", {"file_path": f"{repo}/app.py"}), ToolCall("invoke_agent", delegate)]


def opencode_steps(repo, prompt):
    delegate = {"description": "Review", "prompt": prompt, "subagent_type": "general"}
    return [ToolCall("read", {"filePath": f"{repo}/app.py"}), ToolCall("task", delegate)]


def scripted_model(steps_of, repo, answer=None, first_reply=0):
    """`first_reply` adds output tokens to the first reply that calls a tool, which can force a compaction."""
    answer = answer or in_prose([EMPTY_LIST])
    sizes = itertools.count(
        100, 7
    )  # no two replies are as long, so a wrong call cannot stand for the right one

    extra = [first_reply]

    def script(call):
        levels, taken = progress(call)
        steps = steps_of(repo, task(levels - 1))[: None if levels else 1]
        tools = [step for step in steps if step.name in call.tools][taken:][:1]
        if not tools and "complete_task" in call.tools:  # how a sub-agent of Gemini CLI must end
            tools = [ToolCall("complete_task", {"result": {"response": answer}})]
        if "complexity_score" in json.dumps(call.body.get("generationConfig")):  # Gemini CLI's router
            return Reply('{"complexity_reasoning": "One file.", "complexity_score": 10}', (), next(sizes))
        if "<summary>" in call.parts[-1]["text"]:  # Claude Code's compaction
            return Reply(f"<summary>{answer}</summary>", (), next(sizes))
        return Reply("" if tools else answer, tools, next(sizes) + (extra.pop() if tools and extra else 0))

    return script


def progress(call):
    """The levels of the latest task, and how many tools have answered since it was set."""
    levels, taken = 0, 0
    for part in call.parts:
        if part.get("type") == "tool_result":
            taken += 1
        elif (
            part.get("type") not in OWN_CALLS
            and "functionCall" not in part
            and (found := TASK.search(part["text"]))
        ):
            levels, taken = int(found[1]), 0
    return levels, taken
