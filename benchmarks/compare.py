"""What compare itself costs: scoring, the relay and a checkout."""

import json
import os
import subprocess
import threading
import time
from contextlib import AbstractContextManager
from pathlib import Path
from statistics import median

from benchmarks.measure import harness, python, row, table, verdict
from benchmarks.sample_findings import made_up_findings, write_findings

_BOTS = {"today": (1, 1.5), "a": (1, 1), "b": (0.9, 0.8), "c": (0.8, 0.5), "d": (0.5, 0.2)}
_PADDING = (
    " The handler passes the request to the service, which stores a record and returns it to the caller."
)


def compare(work: Path) -> None:
    table("Compare", "measure", "value", "target")
    _scoring(work)
    _relay(work)
    _checkout(work)


def _scoring(work: Path) -> None:
    unit = python("-c", "import openai", times=5).seconds
    for changes in (1000, 10_000):
        files = made_up_findings(changes, _BOTS)
        for number, finding in enumerate(each for rows in files.values() for each in rows if "issue" in each):
            finding["issue"] += f"{_PADDING} See loadRecord{number % 5000}."  # as long as real ones
        write_findings(work, files)
        *variants, labels = (work / f"{name}.jsonl.gz" for name in files)
        ours = harness("compare", *variants, "--reference", labels, times=3 if changes == 1000 else 1)
        ratio = ours.seconds / unit
        row(
            f"scoring {changes:,} changes in five variants",
            f"{ours.seconds:.1f} s and {ours.megabytes:.0f} MB: {ratio:.1f} times importing openai",
            verdict(ratio, most=10) if changes == 1000 else "",
        )


def _relay(work: Path) -> None:
    import httpx2

    from tests.relay.forwarded import SECRET, forwarding
    from tests.standins import StandIn

    turns = [{"role": ("user", "assistant")[n % 2], "content": f"{n} {_PADDING * 50}"} for n in range(41)]
    body = json.dumps({"model": "claude-sonnet-5-6", "max_tokens": 100, "stream": True, "messages": turns})

    def post(client: httpx2.Client, url: str, key: str) -> AbstractContextManager[httpx2.Response]:
        headers = {"x-api-key": key, "anthropic-version": "2023-06-01"}
        return client.stream("POST", f"{url}/v1/messages", headers=headers, content=body)

    def milliseconds(client: httpx2.Client, url: str, key: str) -> float:
        began = time.perf_counter()
        with post(client, url, key) as reply:
            reply.raise_for_status().read()
        return 1000 * (time.perf_counter() - began)

    with StandIn("anthropic", caching=False) as server, httpx2.Client(trust_env=False) as direct:
        os.environ["ANTHROPIC_API_KEY"] = server.key
        with forwarding(server.url, folder=work) as run, run.review() as (client, _):
            times = [
                (milliseconds(direct, server.url, server.key), milliseconds(client, "/anthropic", SECRET))
                for _ in range(100)
            ]
            added = median(relayed - plain for plain, relayed in times)
            row(
                f"the relay adds to a {len(body) // 1000} KB call, with two writes to disk",
                f"{added:.1f} ms",
                "",
            )

            # The server sends no event until the one before has arrived, so one that is held back shows.
            arrived, on_time = threading.Semaphore(1), []
            server.before_event = lambda _: on_time.append(arrived.acquire(timeout=1))
            with post(client, "/anthropic", SECRET) as reply:
                for line in reply.iter_lines():
                    if line.startswith("data:"):
                        arrived.release()
    row(f"events held back, of {len(on_time)}", on_time.count(False), verdict(on_time.count(False), most=0))


def _checkout(work: Path) -> None:
    from harness.changes.checkout import Checkouts
    from harness.changes.git import Repository

    for commits in (2_000, 20_000):
        path, folder = work / f"history-{commits}", work / f"checkout-{commits}"
        stream = "".join(
            f"commit refs/heads/main\ncommitter A <a@example.com> {n} +0000\ndata 0\n"
            f"M 644 inline src/{n % 20}/{n % 1000}.py\ndata <<END\n{n}{_PADDING * 20}\nEND\n"
            for n in range(1, commits + 1)
        )
        subprocess.run(["git", "init", "-q", "--bare", "-b", "main", path], check=True)
        subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=stream.encode(), check=True)
        repository = Repository(path)
        (head,) = repository.first_parents(1)
        began = time.perf_counter()
        Checkouts(repository).make(folder, head.parent or "", head.sha)
        seconds = time.perf_counter() - began
        copied = sum(
            file.is_file() for file in (folder / ".git/objects").rglob("*") if file.name != "alternates"
        )
        said = f"{seconds:.2f} s, and {copied} objects copied"
        row(f"a checkout of 1,000 files after {commits:,} commits", said, verdict(copied, most=0))
