import gzip
import json
from decimal import Decimal

import pytest

from harness.billing.price import price
from harness.cache.model import Cache, scope_of
from harness.core.prompt import Segment
from harness.core.usage import Usage
from harness.prices.book import load_book
from harness.prices.facts import CacheRules
from tests.support import TEST_BOOK, write


@pytest.mark.parametrize("trace", ["conversation_trace.jsonl.gz", "synthetic_trace.jsonl.gz"])
def test_public_traces(shared, trace):
    expected = json.loads((shared / "traces/expected.json").read_text())[trace]
    caches = {
        "unbounded": Cache(CacheRules(minimum=0, lifetime_seconds=10**12)),
        "ttl_300s": Cache(CacheRules(minimum=0, lifetime_seconds=300_000)),
    }
    hits = dict.fromkeys(caches, 0)
    for row in map(json.loads, gzip.decompress((shared / "traces" / trace).read_bytes()).splitlines()):
        blocks = tuple(
            Segment(str(block), min(512, row["input_length"] - 512 * n))
            for n, block in enumerate(row["hash_ids"])
        )
        for name, cache in caches.items():
            cache.forget_before(row["timestamp"])
            hits[name] += cache.serve(blocks, *[row["timestamp"]] * 3)[1]
    assert hits == {name: expected[name]["hit_tokens"] for name in caches}


def served(rules, prefix, starts, own=50):
    """Each call's read and write, when its answer runs from 2 to 10 seconds after its start."""
    cache = Cache(rules)
    prompts = [
        (Segment("shared", prefix, marker="short"), Segment(f"role {n}", own)) for n in range(len(starts))
    ]
    return [
        cache.serve(prompt, start, start + 2, start + 10)[1:3]
        for prompt, start in zip(prompts, starts, strict=True)
    ]


BREAKPOINT = CacheRules("breakpoint", minimum=4096)


@pytest.mark.parametrize(
    ("prefix", "starts", "expected"),
    [
        pytest.param(4_095, [0, 10, 20, 30, 40], "0.102375", id="one-under-the-minimum"),
        pytest.param(4_096, [0, 10, 20, 30, 40], "0.033792", id="at-the-minimum"),
        pytest.param(16_000, [0, 0, 0, 0, 0], "0.50", id="all-at-once"),
        pytest.param(16_000, [0, 2, 2, 2, 2], "0.132", id="held-until-the-first-answer-begins"),
    ],
)
def test_the_price_of_five_reviewers_prefixes(prefix, starts, expected):
    model = load_book(write("book.yaml", TEST_BOOK)).model("plain")
    usages = [
        Usage(prefix, prefix - read - written, read, written, 0, 0)
        for read, written in served(BREAKPOINT, prefix, starts)
    ]
    assert sum(price(usage, model).usd for usage in usages) == Decimal(expected)


@pytest.mark.parametrize(
    ("rules", "starts", "reads"),
    [
        pytest.param(BREAKPOINT, [0, 300, 600, 901], [0, 5000, 5000, 0], id="a-read-renews-from-its-start"),
        pytest.param(
            CacheRules("prefix", block=128), [0, 5, 15], [0, 0, 4992], id="blocks-and-readable-at-the-end"
        ),
        pytest.param(CacheRules("learned", block=128), [0, 10, 20], [0, 0, 4992], id="two-sightings"),
        pytest.param(
            CacheRules("best_effort", uncached_tail=2050), [0, 10], [0, 3000], id="a-tail-that-never-caches"
        ),
    ],
)
def test_each_kind(rules, starts, reads):
    assert [read for read, _ in served(rules, 5000, starts)] == reads


def test_a_breakpoint_cache_needs_a_marker_and_writes_only_what_is_new():
    cache = Cache(BREAKPOINT)
    context = Segment("context", 5000, marker="short")
    assert cache.serve((Segment("context", 5000), Segment("a", 9)), 0, 1, 2) == (5009, 0, 0, 0)
    assert cache.serve((context, Segment("a", 700, marker="short")), 10, 11, 12) == (5700, 0, 5700, 0)
    assert cache.serve((context, Segment("b", 900, marker="short")), 20, 21, 22) == (5900, 5000, 900, 0)


@pytest.mark.parametrize(("added", "read"), [(19, 5000), (20, 0)])
def test_a_marker_finds_an_entry_up_to_twenty_blocks_back(added, read):
    cache = Cache(BREAKPOINT)
    cache.serve((Segment("first", 5000, marker="short"),), 0, 1, 2)
    between = [Segment(str(n), 1) for n in range(added - 1)]
    assert (
        cache.serve((Segment("first", 5000), *between, Segment("last", 1, marker="short")), 5, 6, 7)[1]
        == read
    )


def test_each_marker_has_its_own_lifetime():
    cache = Cache(CacheRules("breakpoint", long_lifetime_seconds=3600))
    prompt = Segment("rules", 2000, marker="long"), Segment("diff", 700, marker="short"), Segment("role", 9)
    assert [cache.serve(prompt, start, start + 1, start + 2)[1:] for start in (0, 300, 601, 4202)] == [
        (0, 700, 2000),
        (2700, 0, 0),
        (2000, 700, 0),
        (0, 700, 2000),
    ]


def test_only_the_last_markers_within_the_limit_write():
    cache = Cache(BREAKPOINT)
    five = tuple(Segment(str(n), 5000, marker="short") for n in range(5))
    cache.serve(five, 0, 1, 2)
    assert [cache.serve(five[:count], 5, 6, 7)[1] for count in (1, 2)] == [0, 10_000]


def test_entries_are_shared_only_within_a_scope():
    cache, prompt = Cache(BREAKPOINT), (Segment("shared", 5000, marker="short"),)
    scopes = [scope_of(BREAKPOINT, model="a", effort=effort) for effort in ("low", "high", "low")]
    assert [cache.serve(prompt, n * 5, n * 5 + 1, n * 5 + 2, scope)[1] for n, scope in enumerate(scopes)] == [
        0,
        0,
        5000,
    ]


@pytest.mark.parametrize(("second", "read"), [(["a"], 5120), (["a", "more"], 5120), (["b"], 0)])
def test_a_learned_cache_serves_a_repeat_or_a_next_turn_at_once(second, read):
    cache = Cache(CacheRules("learned", block=128))

    def prompt(names):
        return Segment("shared", 5000), *(Segment(name, 150) for name in names), Segment("", 4)

    cache.serve(prompt(["a"]), 0, 1, 2)
    assert cache.serve(prompt(second), 5, 6, 7)[1] == read


def test_a_read_renews_an_entry_that_the_reader_does_not_mark():
    marked, longer = (
        (Segment("a", 5000, marker="short"),),
        (Segment("a", 5000), Segment("b", 9, marker="short")),
    )
    cache = Cache(BREAKPOINT)
    reads = [cache.serve(prompt, at, at, at)[1] for prompt, at in [(marked, 0), (longer, 200), (marked, 450)]]
    assert reads == [0, 5000, 5000]


@pytest.mark.parametrize(("prefix", "read"), [(1023, 0), (1024, 1024)])
def test_an_automatic_cache_reads_from_its_minimum(prefix, read):
    assert served(CacheRules("prefix", minimum=1024), prefix, [0, 20])[1][0] == read
