"""What a person sees: one screen, one recommendation, and charts."""

import re
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness.render import charts
from harness.render.blocks import Bullets, Chart, Command, Heading, Report, Table, Text, Title
from harness.render.files import save
from harness.render.screen import screen_height
from harness.render.terminal import render
from tests.support import ROOT, write

SVG = "{http://www.w3.org/2000/svg}"


@pytest.mark.parametrize(
    "command",
    [
        "run",
        "run --series all --mode all",
        "run --scenario panel",
        "run --scenario verified --series all",
        "run --scenario one-agent",
        f"report {ROOT}/runs/example",
        "audit sample --out runs",
        "advise sample --out runs",
        f"forecast {ROOT}/scenarios/cases --changes-per-month 100 --scenario panel",
    ],
)
def test_an_answer_fits_one_screen_and_ends_with_the_next_command(cli, command):
    lines = cli(*command.split()).out.splitlines()
    assert len(lines) <= 30
    assert max(len(line) for line in lines if str(ROOT) not in line) <= 80
    assert "Next: harness " in " ".join(lines[-5:])


def test_the_height_that_reports_plan_with_is_the_one_rendered(monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    blocks = [Title("t"), Text("word " * 17), Bullets([]), Chart("c", "c", str), Heading("h")]
    blocks += [Table(["a"], [["1"], ["2"]]), Bullets(["x" * 39 + " " + "y" * 39, "z"])]
    assert screen_height(blocks) == render(blocks).count("\n") == 1 + 3 + 2 + 4 + 4


def test_designs_that_cost_the_same_are_one_row_and_a_floor_is_set_apart(cli):
    out = cli("run", "--series", "all").out
    rows = re.findall(r"^(\w+/\w+(?: \(\w+\))?) +(\$\S+)  ", out, re.MULTILINE)
    assert rows[0][0] == "cache/staggered (recommended)"
    assert [name for name, _ in rows if name.startswith(("naive", "combined"))] == ["naive/parallel (today)"]
    assert "For reference only: combined/" in out


def test_a_digest_is_not_recommended_on_its_price_alone(cli):
    ran = cli("run", "--scenario", write("s.yaml", "assume: {digest_share: 0.01}"), "--json")
    assert (ran.json["verdict"]["winner"], ran.json["verdict"]["recommended"]) == (
        "librarian/warm",
        "cache/warm",
    )


def test_today_stays_when_nothing_that_ran_costs_less(cli):
    assert "Verdict: keep today's design" in cli("run", "--mode", "cache", "--series", "parallel").said


def test_a_live_verdict_says_how_much_of_the_gap_is_the_input_side(cli):
    results = cli("report", ROOT / "runs/example", "--json").json["results"]
    sent = {
        result["mode"]: sum(2.5 * c["prompt_tokens"] - 1.25 * c["cached_tokens"] for c in result["calls"])
        / 1e6
        for result in results
        if result["series"] == "warm"
    }
    gap = f"${sent['naive'] - sent['cache']:.3g} (39%) is in the input"
    assert gap in cli("report", ROOT / "runs/example").said


def test_a_range_is_one_mark_drawn_to_scale_with_its_values():
    rows = [charts.Range("<b>", 2, 1, 4, "today"), charts.Range("loses", -1)]
    groups = ElementTree.fromstring(charts.ranges("Cost", rows)).iter(f"{SVG}g")
    today, other = (group for group in groups if group.get("class", "").startswith("row"))
    assert [text.text for text in today.iter(f"{SVG}text")] == ["<b> (today)", "$2.00 ($1.00 to $4.00)"]
    band, dot = today.find(f"{SVG}rect"), float(today.find(f"{SVG}circle").get("cx"))
    dollar = float(band.get("width")) / 3
    assert dot - float(band.get("x")) == pytest.approx(dollar, abs=0.01)
    assert dot - float(other.find(f"{SVG}circle").get("cx")) == pytest.approx(3 * dollar, abs=0.01)


@pytest.mark.parametrize(
    ("value", "text"), [(0, "$0"), (0.1, "$0.10"), (0.003, "$0.003"), (1.5, "$1.50"), (1000, "$1,000")]
)
def test_an_axis_has_no_needless_zeros(value, text):
    assert charts.tick(value) == text


def test_a_command_can_be_copied_from_every_format():
    blocks = [Text("Run:"), Command(["echo " + "a " * 60, "'<b>\n`b`'"])]
    assert render(blocks).splitlines()[1:] == ["  echo " + "a " * 60 + " \\", "    '<b>\\n`b`'"]
    assert screen_height(blocks) == 3
    save(Report({}, [], page=blocks), "r", Path(), everything=True)
    assert Path("r.md").read_text().endswith(" \\\n      '<b>\\n`b`'\n")
    assert "\\\n  &#39;&lt;b&gt;\\n`b`&#39;\n</pre>" in Path("r.html").read_text()


@pytest.mark.parametrize(
    ("low", "high", "ticks"),
    [(0, 136.6, [0, 50, 100, 150]), (-1, 4, [-1, 0, 1, 2, 3, 4]), (0, 0.031, [0, 0.01, 0.02, 0.03, 0.04])],
)
def test_an_axis_has_round_ticks(low, high, ticks):
    assert charts.round_ticks(low, high) == ticks
