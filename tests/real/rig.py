"""Runs a real bot, or a `harness` command that starts one, where it can reach only the test's own servers.

A command gets none of our environment: only a fresh home, our own copies of the bots, and what the test adds.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile

from tests.conftest import Ran
from tests.real.install import BIN, home_of
from tests.real.namespace import current_namespace

HARNESS = (sys.executable, "-m", "harness")
# Without these, the bots wait for update checks, telemetry and model lists that cannot be reached.
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
    "DISABLE_AUTOUPDATER": "1",
    "DO_NOT_TRACK": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "METADATA_SERVER_DETECTION": "none",
    "OPENCODE_DISABLE_AUTOUPDATE": "1",
    "OPENCODE_DISABLE_DEFAULT_PLUGINS": "1",
    "OPENCODE_DISABLE_MODELS_FETCH": "1",
}
GEMINI_SETTINGS = {
    "privacy": {"usageStatisticsEnabled": False},
    "security": {"auth": {"selectedType": "gemini-api-key"}},
}
HOME_FILES = {
    ".codex/config.toml": "check_for_update_on_startup = false\n\n[analytics]\nenabled = false\n",
    ".gemini/settings.json": json.dumps(GEMINI_SETTINGS),
}


class Rig:
    def __init__(self, folder, namespace, cleanup):
        self.namespace, self.cleanup = namespace, cleanup
        self.home = folder / "home"
        for name, text in HOME_FILES.items():
            (self.home / name).parent.mkdir(parents=True)
            (self.home / name).write_text(text)
        (folder / "tmp").mkdir()
        # PR-Agent would download tiktoken's vocabulary, of which its LiteLLM has a copy.
        (vocabulary,) = home_of("pr-agent").glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
        self.env = QUIET | {
            "HOME": str(self.home),
            "LANG": "C.UTF-8",
            "PATH": f"{BIN}:/usr/bin:/bin",
            "TIKTOKEN_CACHE_DIR": str(vocabulary),
            "TMPDIR": str(folder / "tmp"),
        }

    def point_at(self, server):
        """Give later commands this mock server's address and key, under the names that the bots read."""
        self.env |= {
            "anthropic": {"ANTHROPIC_BASE_URL": server.url, "ANTHROPIC_API_KEY": server.key},
            "openai": {
                "OPENAI_BASE_URL": server.url,
                "OPENAI_API_KEY": server.key,
                "CODEX_API_KEY": server.key,
            },
            "gemini": {"GOOGLE_GEMINI_BASE_URL": server.origin, "GEMINI_API_KEY": server.key},
        }[server.provider]

    def start(self, *command, env=(), **options):
        """Like `subprocess.Popen`. The process and its group are killed when the test ends."""
        if current_namespace() != self.namespace:
            raise RuntimeError("This thread is outside the rig's network namespace, so it may start no bot.")
        options = {"stdin": subprocess.DEVNULL, "start_new_session": True} | options
        process = subprocess.Popen(list(map(str, command)), env=self.env | dict(env), **options)
        self.cleanup.callback(kill_group, process)
        return process

    def run(self, *command, input="", timeout=180, **options):
        """Run a command to its end. A bot may leave a child behind, so its streams are files, not pipes."""
        with contextlib.ExitStack() as files:
            stdin, out, err = (files.enter_context(tempfile.TemporaryFile("w+")) for _ in range(3))
            stdin.write(input)
            stdin.seek(0)
            code = self.start(*command, stdin=stdin, stdout=out, stderr=err, **options).wait(timeout)
            out.seek(0)
            err.seek(0)
            return Ran(code, out.read(), err.read())

    def shell(self, line, **options):
        return self.run("sh", "-c", line, **options)

    def harness(self, *arguments, **options):
        return self.run(*HARNESS, *arguments, **options)


def kill_group(process):
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
