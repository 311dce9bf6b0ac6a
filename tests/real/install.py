"""Our own copies of six real review bots, for the live tests.

`python -m tests.real.install` puts the pinned versions in `.bots/pinned`. With BOTS=latest it puts today's in
`.bots/latest`, and the tests run those. BOTS_DIR names another folder than `.bots`, such as another clone's.
Nothing of a bot's runs here, not even an install script: `rig.py` runs them, with no network.
"""

import fcntl
import os
import platform
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

VERSIONS = os.environ.get("BOTS") or "pinned"
FOLDER = Path(os.environ.get("BOTS_DIR") or Path(__file__).parents[2] / ".bots").resolve() / VERSIONS
BIN = FOLDER / "bin"
OLDEST_NODE = 20  # Gemini CLI's
PLATFORM = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"
# gito and PR-Agent use GitPython, which from 3.3 needs Git 2.52. Debian 12 has 2.39.
GITPYTHON = "gitpython<3.3"


class Package(NamedTuple):
    registry: str
    name: str
    version: str
    program: str  # inside the package; from PyPI, inside its virtual environment


# The main packages of Claude Code and OpenCode hold only a script that copies the program out of these.
PACKAGES = {
    "claude": Package("npm", f"@anthropic-ai/claude-code-{PLATFORM}", "2.1.358", "claude"),
    "codex": Package("npm", "@openai/codex", "0.177.4", "bin/codex.js"),
    "gemini": Package("npm", "@google/gemini-cli", "0.72.0", "bundle/gemini.js"),
    "opencode": Package("npm", f"opencode-{PLATFORM}", "1.19.5", "bin/opencode"),
    "pr-agent": Package("pypi", "pr-agent", "0.49.0", "bin/pr-agent"),
    "gito": Package("pypi", "gito.bot", "4.5.0", "bin/gito"),
}


class InstallError(RuntimeError):
    """A bot, or something that it needs, cannot be installed."""


def home_of(bot):
    return FOLDER / f"{bot}-{PACKAGES[bot].version}" if VERSIONS == "pinned" else FOLDER / bot


def is_installed(bot):
    # The link is made last, so it tells a whole install from a partial one, and this pin from an older one.
    return (BIN / bot).exists() and (BIN / bot).resolve().is_relative_to(home_of(bot))


def install_all():
    if VERSIONS not in ("pinned", "latest"):
        raise InstallError(f"BOTS is {VERSIONS!r}. Set it to pinned or latest.")
    BIN.mkdir(parents=True, exist_ok=True)
    with (FOLDER / "lock").open("w") as lock, ThreadPoolExecutor(len(PACKAGES)) as pool:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (BIN / "node").exists():
            link("node", find_node() or install_node())
        list(pool.map(install, [bot for bot in PACKAGES if VERSIONS == "latest" or not is_installed(bot)]))


def install(bot):
    package, home = PACKAGES[bot], home_of(bot)
    (BIN / bot).unlink(missing_ok=True)
    shutil.rmtree(home, ignore_errors=True)
    program, version = (from_npm if package.registry == "npm" else from_pypi)(package, home)
    link(bot, program)
    print(f"Installed {bot} {version}", flush=True)


def from_npm(package, home):
    wanted = f"{package.name}@{package.version if VERSIONS == 'pinned' else 'latest'}"
    npm = (BIN / "node").resolve().with_name("npm"), "--prefix", home
    run(*npm, "install", "--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", wanted)
    root = home / "node_modules" / package.name
    return root / package.program, run(npm[0], "--prefix", root, "pkg", "get", "version").strip('"')


def from_pypi(package, home):
    wanted = f"{package.name}=={package.version}" if VERSIONS == "pinned" else package.name
    uv = sys.executable, "-m", "uv"
    run(*uv, "venv", "--python", sys.executable, home)
    run(*uv, "pip", "install", "--python", home, wanted, GITPYTHON)
    (record,) = home.glob(f"lib/*/site-packages/{re.sub('[-.]', '_', package.name)}-*.dist-info")
    return home / package.program, record.stem.partition("-")[2]


def find_node():
    node = shutil.which("node")
    usable = node and Path(node).resolve().with_name("npm").exists()
    return node if usable and int(run(node, "--version")[1:].partition(".")[0]) >= OLDEST_NODE else None


def install_node():
    if not shutil.which("micromamba"):
        raise InstallError(
            f"The bots need npm and Node.js {OLDEST_NODE} or later. Install them, or micromamba."
        )
    shutil.rmtree(FOLDER / "node", ignore_errors=True)
    run("micromamba", "create", "-y", "-q", "-p", FOLDER / "node", "-c", "conda-forge", "nodejs=22")
    return FOLDER / "node/bin/node"


def link(name, program):
    if not Path(program).exists():
        raise InstallError(f"{program} is missing. Its package has changed: correct PACKAGES in {__file__}.")
    (BIN / name).unlink(missing_ok=True)
    (BIN / name).symlink_to(program)


def run(*command):
    environment = os.environ | {"PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise InstallError(f"{' '.join(map(str, command))} failed:\n{done.stderr[-2000:]}")
    return done.stdout.strip()


def main():
    if sys.platform != "linux":
        print("The real bots run only in a Linux network namespace, so their tests will skip.")
        return
    try:
        install_all()
    except InstallError as error:
        sys.exit(str(error))
    print(f"Ready: {', '.join(PACKAGES)} in {BIN}")


if __name__ == "__main__":
    main()
