"""Workers, forked and fresh. Each case is a script with no `__main__` guard, in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from tests.support import ROOT, write

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it looks for the workers in /proc")

WORK = """
import os, time
from pathlib import Path

def square(number):
    if number < 0:
        raise ValueError(number)
    return number * number, os.getpid()

def wait(number):
    Path(f"worker-{os.getpid()}").touch()
    time.sleep(600)
"""
OPENING = """
import threading, time, work
from harness.support import workers
print("imported")
workers.cores = lambda: 2
if {fresh}:
    threading.Thread(target=time.sleep, args=(600,), daemon=True).start()  # as numpy does
"""
both = pytest.mark.parametrize("fresh", [False, True], ids=["forked", "fresh"])


def script(body, fresh):
    write("work.py", WORK)
    command = [sys.executable, "-u", write("script.py", OPENING.format(fresh=fresh) + body)]
    env = os.environ | {"PYTHONPATH": str(ROOT)}
    return subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().split()[2] != "Z"
    except OSError:
        return False


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


@both
def test_results_come_in_order_from_other_processes_that_never_import_the_script(fresh):
    body = """
import os
squares, pids = zip(*workers.spread(work.square, range(40), picklable=True))
print(sum(squares), squares[:4], os.getpid() in pids)
try:
    list(workers.spread(work.square, [1, -2, -3], picklable=True))
except ValueError as error:
    print(error)
"""
    assert script(body, fresh).communicate() == ("imported\n20540 (0, 1, 4, 9) False\n-2\n", "")


@both
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGINT", "a worker is killed"])
def test_no_worker_outlives_the_work(fresh, ending):
    process = script("list(workers.spread(work.wait, range(4), picklable=True))", fresh)
    eventually(lambda: len(list(Path().glob("worker-*"))) == 2)
    pids = [int(path.name.removeprefix("worker-")) for path in Path().glob("worker-*")]
    os.kill(*((process.pid, signal.Signals[ending]) if ending.isupper() else (pids[0], signal.SIGKILL)))
    said = process.communicate(timeout=60)[1]
    eventually(lambda: not any(map(running, pids)))
    assert ("HarnessError: A worker process was killed" in said) is not ending.isupper()
