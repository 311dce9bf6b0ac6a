"""Runs one command, and ends all that it started when it ends, or when we do.

Usage: supervisor.py FOLDER COMMAND...  It is a program of its own, so that it outlives a `kill -9` of ours.
Its standard input is a pipe from us. A byte there says to stop; the end of the pipe says that we are gone,
and then it removes FOLDER too. It exits as the command did.
"""

import os
import select
import signal
import sys

_SET_CHILD_SUBREAPER = 36


def _children() -> list[int]:
    """Agents start their shells in sessions of their own. On Linux, such orphans pass to us."""
    found = []
    for name in os.listdir("/proc") if sys.platform == "linux" else ():
        try:
            with open(f"/proc/{int(name)}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (ValueError, OSError, IndexError):  # it is no process, or has just ended
            continue
    return found


def _end_all(group: int) -> None:
    kill, targets = os.killpg, [group]
    while True:
        for target in targets:
            try:  # noqa: SIM105 (contextlib is slow to import)
                kill(target, signal.SIGKILL)
            except (ProcessLookupError, PermissionError):
                pass
        try:
            while os.waitpid(-1, os.WNOHANG)[0]:
                pass
        except ChildProcessError:
            return
        select.select([], [], [], 0.005)
        kill, targets = os.kill, _children()


def _supervise(folder: str, command: list[str]) -> int:
    if sys.platform == "linux":
        import ctypes

        ctypes.CDLL(None).prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    woken, wake = os.pipe()
    os.set_blocking(wake, False)
    signal.set_wakeup_fd(wake)
    signal.signal(signal.SIGCHLD, lambda *_: None)
    bot = os.posix_spawnp(
        command[0],
        command,
        os.environ,
        file_actions=[(os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0)],
        setpgroup=0,
        setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),  # Python ignores these, and a shell would inherit that
    )
    while 0 not in select.select([0, woken], [], [])[0]:
        os.read(woken, 1024)
        ended, status = os.waitpid(bot, os.WNOHANG)
        if ended:
            _end_all(bot)
            code = os.waitstatus_to_exitcode(status)
            return code if code >= 0 else 128 - code
    _end_all(bot)
    if not os.read(0, 1):
        import shutil

        shutil.rmtree(folder, ignore_errors=True)
    return 1


if __name__ == "__main__":
    sys.exit(_supervise(sys.argv[1], sys.argv[2:]))
