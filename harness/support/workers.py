"""Spreading pure work over the machine's cores.

A worker is forked where that is safe, which is quickest. Elsewhere it is a fresh interpreter. Neither
`multiprocessing` nor its pools will do: they import the caller's script in each fresh worker, and leave
workers running when the parent is killed. Here a worker ends as soon as its pipe from the parent closes.
"""

import os
import pickle
import signal
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from queue import Empty, SimpleQueue
from threading import Thread
from time import monotonic, sleep
from typing import IO, Any, NamedTuple, NoReturn, TypeVar

from harness.core.errors import HarnessError

T = TypeVar("T")
R = TypeVar("R")

_MOST = 16
_FRESH_COST = 6  # starting an interpreter and importing into it, against a fork
_POLL_SECONDS = 0.2  # on Windows, Ctrl-C does not interrupt a wait
_FRESH = (
    "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer);"
    " from harness.support.workers import serve_fresh; serve_fresh()"
)


class _Worker(NamedTuple):
    tasks: IO[bytes]
    results: IO[bytes]
    end: Callable[[], object]


def cores() -> int:
    usable = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count()
    return min(usable or 1, _MOST)


def can_fork() -> bool:
    """It is safe only on Linux, and with no other thread running."""
    return sys.platform == "linux" and len(os.listdir("/proc/self/task")) == 1


def start_cost() -> int:
    """How many times more work than a fork needs it takes to make workers worth starting here."""
    return 1 if can_fork() else _FRESH_COST


def spread(
    work: Callable[[T], R], items: Sequence[T], *, worth_it: bool = True, picklable: bool = False
) -> Iterator[R]:
    """`map`, in workers. Forked ones inherit `work` and `items`; fresh ones need both to be `picklable`."""
    count, forking = min(cores(), len(items)), can_fork()
    if count < 2 or not worth_it or not (forking or (picklable and sys.executable)):
        yield from map(work, items)
        return
    workers: list[_Worker] = []
    threads: list[Thread] = []
    try:
        for _ in range(count):
            workers.append(_forked(lambda index: work(items[index]), workers) if forking else _fresh())
        tasks = iter(list(enumerate(range(len(items)) if forking else items)))
        done: SimpleQueue[tuple[int, bool, Any]] = SimpleQueue()
        opening = b"" if forking else pickle.dumps(sys.path) + pickle.dumps(work)
        for worker in workers:
            threads.append(Thread(target=_feed, args=(worker, opening, tasks, done), daemon=True))
            threads[-1].start()
        yield from _in_order(done, len(items))
    finally:
        for worker in workers:
            worker.end()
        for thread in threads:
            thread.join()
        for worker in workers:
            worker.results.close()
            with suppress(OSError):
                worker.tasks.close()
        # A thread that has been joined lingers for a moment, and would keep the next call from forking.
        deadline = monotonic() + _POLL_SECONDS
        while forking and not can_fork() and monotonic() < deadline:
            sleep(0)


def _in_order(done: SimpleQueue[tuple[int, bool, Any]], count: int) -> Iterator[Any]:
    """So that the first error is the one that `map` would raise. A lost worker is reported at once."""
    early: dict[int, tuple[bool, Any]] = {}
    for index in range(count):
        while index not in early:
            with suppress(Empty):
                number, ok, value = done.get(timeout=_POLL_SECONDS)
                early[index if number < 0 else number] = ok, value
        ok, value = early.pop(index)
        if not ok:
            raise value
        yield value


def _feed(
    worker: _Worker,
    opening: bytes,
    tasks: Iterator[tuple[int, Any]],
    done: SimpleQueue[tuple[int, bool, Any]],
) -> None:
    try:
        worker.tasks.write(opening)
        for index, task in tasks:
            pickle.dump(task, worker.tasks, pickle.HIGHEST_PROTOCOL)
            worker.tasks.flush()
            ok, value = pickle.load(worker.results)
            done.put((index, ok, value))
    except (OSError, EOFError, pickle.UnpicklingError):
        lost = "A worker process was killed, perhaps for lack of memory. Try again, or give it less input."
        done.put((-1, False, HarnessError(lost)))
    except BaseException as error:
        done.put((-1, False, error))


def _forked(work: Callable[[int], Any], others: Sequence[_Worker]) -> _Worker:
    (tasks_out, tasks_in), (results_out, results_in) = os.pipe(), os.pipe()
    if not (pid := os.fork()):
        try:
            for pipe in (tasks_in, results_out, *(other.tasks.fileno() for other in others)):
                os.close(pipe)
            _serve(work, os.fdopen(tasks_out, "rb"), os.fdopen(results_in, "wb"))
        finally:
            os._exit(1)
    os.close(tasks_out)
    os.close(results_in)

    def end() -> None:
        with suppress(ProcessLookupError, ChildProcessError):  # the caller may reap its own children
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)

    return _Worker(os.fdopen(tasks_in, "wb"), os.fdopen(results_out, "rb"), end)


def _fresh() -> _Worker:
    from subprocess import PIPE, Popen

    process = Popen([sys.executable, "-P", "-c", _FRESH], stdin=PIPE, stdout=PIPE, start_new_session=True)
    assert process.stdin and process.stdout

    def end() -> None:
        process.kill()
        process.wait()

    return _Worker(process.stdin, process.stdout, end)


def serve_fresh() -> NoReturn:
    results, sys.stdout = sys.stdout.buffer, sys.stderr
    _serve(pickle.load(sys.stdin.buffer), sys.stdin.buffer, results)


def _serve(work: Callable[[Any], Any], tasks: IO[bytes], results: IO[bytes]) -> NoReturn:
    waiting: SimpleQueue[Any] = SimpleQueue()

    def listen() -> None:
        try:
            while True:
                waiting.put(pickle.load(tasks))
        finally:
            os._exit(0)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is the parent's to report
    Thread(target=listen, daemon=True).start()
    while True:
        try:
            answer = True, work(waiting.get())
        except Exception as error:
            answer = False, error
        pickle.dump(answer, results, pickle.HIGHEST_PROTOCOL)
        results.flush()
