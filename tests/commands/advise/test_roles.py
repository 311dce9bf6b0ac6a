"""What each role is worth, and when its drop is offered."""

import json
import random
from pathlib import Path

import pytest

from harness.commands.advise.role_names import key_of, roles_in
from tests.commands.advise import team
from tests.commands.advise.team import advise, by_role, comment, counts, drops, finding, name
from tests.commands.advise.test_advise import call, micro
from tests.support import jsonl, write


def test_a_role_that_adds_nothing_is_offered_for_a_drop(cli):
    data = advise(cli, team.log(), team.findings(), "--json").json
    roles = by_role(data)
    assert [counts(roles[role]) for role in team.ROLES] == [(80, 80, 40, 40), (40, 40, 0, 0), (0, 0, 0, 0)]
    assert [micro(roles[role]["cost"]) for role in team.ROLES] == [40 * team.CALL_COST] * 3
    assert drops(data) == ["twin"]


@pytest.mark.parametrize(("pull_requests", "offered"), [(29, []), (30, ["twin"])])
def test_a_drop_needs_thirty_pull_requests_however_many_rounds(cli, pull_requests, offered):
    again = [row for n in range(20) for row in team.review(name(n, 2), (n + 0.5) * team.HOUR)]
    found = [*team.findings(pull_requests), *({"case": name(n, 2)} for n in range(20))]
    ran = advise(cli, team.log(pull_requests) + again, found, "--json")
    assert drops(ran.json) == offered
    assert offered or "it takes 30 pull requests" in advise(cli, team.log(29), team.findings(29)).said


def test_it_needs_thirty_in_which_that_role_ran(cli):
    rows = [row for row in team.log() if row["agent"] != "twin" or int(row["review"].partition("@")[0]) % 2]
    assert drops(advise(cli, rows, team.findings(), "--json").json) == []


def own(count, severity="low", roles="twin"):
    return [finding(name(n), roles, severity, n + 2) for n in range(count)]


@pytest.mark.parametrize(
    ("more", "offered"),
    [
        pytest.param(own(6), ["twin"], id="6-of-86-is-under-7.5%"),
        pytest.param(own(7), [], id="7-of-87-is-over"),
        pytest.param(own(1, "high"), [], id="serious"),
        pytest.param(own(1, "P0"), [], id="critical"),
        pytest.param(own(1, None), [], id="unrated"),
        pytest.param(own(1, "low", ""), ["twin"], id="a-minor-one-of-no-role"),
        pytest.param(own(7, "low", ""), [], id="many-of-no-role"),
        pytest.param(own(1, "high", ""), [], id="a-serious-one-of-no-role"),
    ],
)
def test_what_a_role_alone_may_have_found_keeps_it(cli, more, offered):
    assert drops(advise(cli, team.log(), team.findings() + more, "--json").json) == offered


def test_with_no_severities_no_role_is_judged(cli):
    found = [row | {"severity": None} for row in team.findings()]
    data = advise(cli, team.log(), found, "--json").json
    assert (drops(data), data["findings"]["rated"]) == ([], False)
    assert not any("@twin" in lever for lever in data["target"]["levers"])
    assert "the findings have no severities" in advise(cli, team.log(), found).said


@pytest.mark.parametrize(
    ("role", "is_kept"),
    [
        *[
            (role, True)
            for role in ("Security", "authz", "oauth-check", "authorization", "vuln_scan", "AppSec")
        ],
        *[(role, True) for role in ("SecReview", "CVE", "injection", "sast", "threat-model", "pentest")],
        *[(role, True) for role in ("verifier", "team-lead", "TeamLead")],
        *[(role, False) for role in ("author-intent", "second-look", "maintainability")],
    ],
)
def test_a_role_named_for_security_or_for_leading_stays(cli, role, is_kept):
    data = advise(cli, team.log(roles=["logic", role]), team.findings(twin=role), "--json").json
    assert drops(data) == [role] * (not is_kept)


@pytest.mark.parametrize(("failures", "offered"), [(2, ["twin"]), (3, [])])
def test_a_role_whose_calls_fail_stays(cli, failures, offered):
    rows = team.log()
    for row in [row for row in rows if row["agent"] == "twin"][:: 40 // failures + 1]:
        row["stop_reason"] = "max_tokens"
    assert drops(advise(cli, rows, team.findings(), "--json").json) == offered


def test_a_role_with_findings_and_no_calls_has_an_unknown_cost(cli):
    ran = advise(cli, team.log(), team.findings(twin="linter"), "--json")
    assert (by_role(ran.json)["linter"]["cost"], drops(ran.json)) == (None, [])
    assert "linter unknown 40" in advise(cli, team.log(), team.findings(twin="linter")).said


def test_a_role_with_an_unpriced_call_has_only_a_floor(cli):
    rows = team.log() + team.review(name(3), 3 * team.HOUR + 5, ["twin"], model="no-such-model")
    roles = by_role(advise(cli, rows, team.findings(), "--json").json)
    assert (roles["twin"]["cost"], micro(roles["twin"]["low"])) == (None, 40 * team.CALL_COST)
    assert roles["logic"]["cost"] == roles["logic"]["low"]


def test_costs_are_of_the_reviews_that_both_cover(cli):
    found = [*team.findings(10), {"case": name(10)}, {"case": name(11), "error": "timeout"}, *own(50)[45:]]
    data = advise(cli, team.log(), found, "--json").json
    assert micro(by_role(data)["twin"]["cost"]) == 11 * team.CALL_COST
    assert (counts(by_role(data)["twin"]), data["findings"]["not_in_log"]) == ((10, 10, 0, 0), 5)


def test_a_file_with_no_clean_case_covers_the_days_that_it_has(cli):
    rows = [row for n in range(10) for row in team.review(name(n), n * 24 * team.HOUR)]
    found = [finding(name(2), "twin"), finding(name(5), "twin")]
    assert micro(by_role(advise(cli, rows, found, "--json").json)["twin"]["cost"]) == 4 * team.CALL_COST


def two_rounds():
    return [*team.review(name(1), 0), *team.review(name(1, 2), team.HOUR), *team.review(name(2), 9000)]


def test_a_finding_counts_once_for_a_pull_request_with_all_who_made_it(cli):
    reworded = "When a coupon is retried, its discount gets applied a second time."
    found = [
        finding(name(1), "twin", "medium"),
        finding(name(1, 2), "logic", "high", issue=reworded, line=14),
        finding(name(1, 2), "twin", "low", issue=team.ISSUES[3], line=200),
        finding(name(2), "twin", "low"),  # the same words, on another pull request
    ]
    roles = by_role(advise(cli, two_rounds(), found, "--json").json)
    assert (counts(roles["twin"]), counts(roles["logic"])) == ((3, 1, 2, 0), (1, 1, 0, 0))


def test_findings_that_the_bot_itself_kept_apart_stay_apart(cli):
    alike = "A retried coupon is never marked as used."
    found = [finding(name(1), "twin"), finding(name(1), "logic", issue=alike), finding(name(2), "twin logic")]
    assert by_role(advise(cli, two_rounds(), found, "--json").json)["twin"]["sole"] == 1


@pytest.mark.parametrize("seed", range(5))
def test_repeats_in_any_order_leave_each_roles_counts(cli, seed):
    peers = ["logic", "twin", "style"]
    draw, found, right = random.Random(seed), [], {role: [0, 0, 0, 0] for role in peers}
    for number in range(30):
        roles, is_serious = draw.sample(peers, draw.randint(1, 3)), draw.random() < 0.4
        for round_ in draw.sample([1, 2], draw.randint(1, 2)):
            found += [finding(name(1, round_), role, ("low", "high")[is_serious], number) for role in roles]
        for role in roles:
            adds = [1, is_serious, len(roles) == 1, is_serious and len(roles) == 1]
            right[role] = [total + add for total, add in zip(right[role], adds, strict=True)]
    draw.shuffle(found)
    roles = by_role(advise(cli, two_rounds(), found, "--json").json)
    assert {role: list(counts(roles[role])) for role in peers} == right


@pytest.mark.parametrize(
    ("opening", "roles"),
    [
        ("[security] The token is logged.", ["security"]),
        ("**Security reviewer:** the token is logged.", ["security reviewer"]),
        ("[High][API contract] It breaks callers.", ["api contract"]),
        ("### \U0001f512 Security \u2014 the token is logged", ["\U0001f512 security"]),
        ("_tests_ | _minor_", ["tests"]),
        ("[security, tests, P1] Nothing checks it.", ["security", "tests"]),
        ("The token is logged.\nFound by: `api_contract`", ["`api_contract`"]),
        ("**Missing tests**", []),
        ("This breaks the code, tests, and docs.", []),
        ("tests/test_login.py: nothing checks it.", []),
        ("[performance] It is slow.", []),
    ],
)
def test_the_role_that_a_comments_opening_names(opening, roles):
    assert list(roles_in(opening, {key_of(role) for role in ("security", "tests", "api-contract")})) == roles


def test_comments_join_by_pull_request_and_commit_in_every_round(cli):
    posted = [
        comment(1, f"[twin] [high] {team.ISSUES[0]}"),
        comment(1, f"[twin] [low] {team.ISSUES[1]}", round_=2, path="shop/b.py"),
        comment(1, f"[twin] {team.ISSUES[2]}", round_=3),  # a commit that the log lacks
        comment(7, f"[twin] {team.ISSUES[2]}") | {"original_commit_id": team.commit(2)},
        comment(1, f"[twin] {team.ISSUES[4]}", login="linter[bot]"),
    ]
    assert "--bot LOGIN" in advise(cli, two_rounds(), posted).err
    data = advise(cli, two_rounds(), posted, "--bot", "review-bot", "--json").json
    assert (counts(by_role(data)["twin"]), data["findings"]["not_in_log"]) == ((2, 1, 2, 1), 2)


def test_comments_join_a_log_that_names_the_pull_request_in_a_field(cli):
    rows = team.review(team.commit(5), 0, pull="acme/shop#5") + team.review("abc", 60, pull="acme/site#6")
    data = advise(cli, rows, [comment(5, "[twin] It is slow.")], "--field", "pr=pull", "--json").json
    assert micro(by_role(data)["twin"]["cost"]) == team.CALL_COST  # and not the other repository's review


def test_a_roles_name_may_be_spelt_otherwise_in_the_log(cli):
    data = advise(cli, team.log(roles=["logic", "kit:Twin-reviewer"]), team.findings(), "--json").json
    assert drops(data) == ["kit:Twin-reviewer"]
    assert "--may-lose twin " in data["compare"]


def claude_code(descriptions):
    """For each review, what the lead called its generic sub-agents."""
    for n, called in enumerate(descriptions):
        rows = []
        for number, description in enumerate([None, *called]):
            message = call(n * team.HOUR, 2000, model="claude-opus-5-6") | {"id": f"msg_{n}_{number}"}
            rows.append({"type": "assistant", "sessionId": name(n), "timestamp": message["timestamp"]})
            rows[-1] |= {"message": message} | ({"agentId": f"a{n}-{number}"} if description else {})
            if description:
                task = {"agentType": "general-purpose", "description": description}
                write(f"project/s{n}/subagents/agent-a{n}-{number}.meta.json", json.dumps(task))
        jsonl(f"project/s{n}.jsonl", rows)
    return "project"


def test_a_generic_sub_agent_takes_the_role_that_stands_in_its_description(cli):
    project = claude_code(
        [
            f"Review logic of PR {n}",
            ("Twin pass", "Run the twin")[n % 2],
            "Twins and logical",
            "Twin or logic",
        ]
        for n in range(40)
    )
    data = cli("advise", project, "--findings", jsonl("found.jsonl", team.findings()), "--json").json
    costs = {role: micro(row["cost"]) / team.CALL_COST for role, row in by_role(data).items()}
    assert costs == dict.fromkeys(["main", "logic", "twin", "Twins and logical", "Twin or logic"], 40)
    (drop,) = (one for one in data["advice"] if one["lever"] == "drop")
    assert drop["setting"] == "take twin out of the review's prompt"
    assert "Agent(twin)" not in data["compare"]


def test_a_posted_comment_names_a_generic_sub_agent_too(cli):
    project = claude_code([["Security review of the diff", "Check style"]])
    posted = write("comments.json", json.dumps([comment(0, "[security] **High** The token is logged.")]))
    roles = by_role(cli("advise", project, "--findings", posted, "--json").json)
    assert (counts(roles["security"]), micro(roles["security"]["cost"])) == ((1, 1, 1, 1), team.CALL_COST)


@pytest.mark.parametrize(
    ("found", "said"),
    [
        ([finding(name(1), "")], "The findings name no role"),
        ([comment(1, "The token is logged.")], "The findings name no role"),
        ([finding("other-1", "twin")], "cannot be joined to the log's reviews: the file has other-1, and"),
        ([comment(99, "[twin] It is slow.")], "cannot be joined to the log's reviews"),
        ([], "The findings file is empty"),
        ([{"case": name(1)}], "There is no finding in the 1 review"),
    ],
)
def test_findings_that_show_nothing_of_a_role_say_so_first(cli, found, said):
    ran = advise(cli, team.log(), found)
    assert said in " ".join(ran.out.partition("Test first")[0].split())
    data = advise(cli, team.log(), found, "--json").json
    assert (data["roles"], drops(data)) == ([], [])
    assert said in data["notes"][0]


def test_flags_and_files_that_cannot_be_meant(cli):
    log, saved = jsonl("log.jsonl", team.log(2)), jsonl("saved.jsonl", team.findings(2))
    mixed = jsonl("mixed.jsonl", [finding(name(0), "twin", mode=mode) for mode in ("naive", "cache")])
    for flags, said in [
        (["--findings", "absent.jsonl"], "absent.jsonl"),
        (["--findings", mixed], "several bots"),
        (["--findings", saved, "--bot", "x"], "--bot chooses among posted comments"),
        (["--bot", "x"], "--findings"),
    ]:
        ran = cli("advise", log, *flags)
        assert (ran.code, said in ran.err) == (1, True), flags


def test_a_roles_name_stays_text_on_the_page_and_in_the_command(cli):
    role = "<script>$(x);'y"
    data = advise(
        cli, team.log(roles=["logic", role]), team.findings(twin=role), "--out", "out", "--json"
    ).json
    assert drops(data) == [role] and """--may-lose '<script>$(x);'"'"'y'""" in data["compare"]
    chart = Path("out/advise-roles.svg").read_text()
    assert "&lt;script&gt;" in chart and "<script" not in chart + Path("out/advise.html").read_text()


def test_a_failed_review_is_not_taken_for_a_clean_one(cli):
    found = [finding(name(0), "twin"), {"case": name(1), "error": "timeout"}]
    assert advise(cli, team.log(3), found, "--json").json["findings"]["reviews"] == 2


def test_a_role_whose_output_only_a_sessions_sum_holds_has_only_a_floor(cli):
    """Claude Code's stream logs a reply before it has ended, and only its result has the outputs."""
    model, session = "claude-opus-5-6", {"session_id": "s1"}

    def reply(id, **more):
        message = call(None, 2000, output=1, model=model) | {"id": id, "stop_reason": None}
        return {"type": "assistant", "message": message} | session | more

    totals = {
        "inputTokens": 4000,
        "outputTokens": 900,
        "cacheReadInputTokens": 0,
        "cacheCreationInputTokens": 0,
    }
    result = {"type": "result", "subtype": "success", "usage": call(None, 2000)["usage"]}
    rows = [reply("msg_1"), reply("msg_2", parent_tool_use_id="t1", subagent_type="twin")]
    rows.append(result | session | {"modelUsage": {model: totals}})
    data = advise(cli, rows, [finding("s1", "twin")], "--json").json
    roles = by_role(data)
    assert (micro(data["total"]), roles.keys()) == (4000 * 4 + 900 * 20, {"main", "twin"})
    assert (roles["twin"]["cost"], micro(roles["twin"]["low"])) == (None, 2000 * 4)


@pytest.mark.parametrize("description", ["Verify twin findings", "Twin validator"])
def test_a_sub_agent_that_checks_a_roles_findings_is_not_that_role(cli, description):
    project = claude_code([["Review logic", "Twin pass", description]] * 40)
    data = cli("advise", project, "--findings", jsonl("found.jsonl", team.findings()), "--json").json
    costs = {role: micro(row["cost"]) / team.CALL_COST for role, row in by_role(data).items()}
    assert costs == dict.fromkeys(["main", "logic", "twin", description], 40)
    assert drops(data) == ["twin"]


@pytest.mark.parametrize(
    "more",
    [
        pytest.param(own(2, "high", "twin lead"), id="credited-together"),
        pytest.param(own(2, "high") + own(2, "high", "lead"), id="restated"),
    ],
)
def test_a_lead_that_repeats_a_finding_does_not_back_up_its_finder(cli, more):
    apart = [row | {"roles": [role]} for row in team.findings() for role in row["roles"]]
    data = advise(cli, team.log(), apart + more, "--json").json
    assert (counts(by_role(data)["twin"]), counts(by_role(data)["lead"])) == ((42, 42, 2, 2), (2, 2, 0, 0))
    assert drops(data) == []


def test_a_role_that_rates_nothing_is_not_shown_to_find_nothing_serious(cli):
    found = team.findings(twin="") + own(3, None)
    assert "twin $0.400 3 ? 3 ?" in advise(cli, team.log(), found).said
    roles = by_role(advise(cli, team.log(), found, "--json").json)
    assert (roles["twin"]["rated"], roles["logic"]["rated"]) == (False, True)


def test_a_severity_may_follow_the_roles_label(cli):
    posted = [
        comment(1, f"[twin] high: {team.ISSUES[0]}"),
        comment(2, f"[twin] Error handling: {team.ISSUES[1]}"),
    ]
    assert counts(by_role(advise(cli, two_rounds(), posted, "--json").json)["twin"]) == (2, 1, 2, 1)
