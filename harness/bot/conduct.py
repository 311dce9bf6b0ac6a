"""The one conductor. It yields the requests that are ready and gets an answer for each, so the virtual
clock and the network only supply time and replies."""

from collections.abc import Callable, Generator, Iterator, Sequence
from math import ceil
from typing import Any

from msgspec import Struct

from harness.bot.prompts import wrap
from harness.bot.review_plan import Request, ReviewPlan, Template
from harness.bot.series import SERIES, Series
from harness.bot.stages import DIFF, Stage
from harness.core.change import Change
from harness.core.prompt import Prompt, Segment
from harness.core.usage import Usage

FINDING_TOKENS = 100  # of a simulated finding: a place and two sentences


class Answer(Struct, frozen=True, gc=False):
    """What an agent that passed hands on. A simulated answer has a size, and no text or findings."""

    tokens: int = 0
    text: str = ""
    findings: tuple[str, ...] | None = None
    usage: Usage | None = None


# Yields waves of requests that start together, and receives their answers in order: None for a failure.
# Returns the stage that left the next one nothing to work on, if one did.
Waves = Generator[list[Request], Sequence[Answer | None], Stage | None]
_Answers = dict[str, list[Answer]]  # by stage, in order


def conduct(review_plan: ReviewPlan, series: Series, change: Change) -> Waves:
    answers: _Answers = {}
    for stage, templates in review_plan.stages:
        requests = _requests(stage, templates, change, answers)
        passed = answers[stage.name] = []
        for wave in series.waves(requests):
            passed += filter(None, (yield wave))
        # A reviewer that failed finds nothing, but a text with a piece missing would mislead its readers.
        needed = min(len(requests), 1) if templates[0].role.writes == "findings" else len(requests)
        if len(passed) < needed and len(answers) < len(review_plan.stages):
            return stage
    return None


def rehearse(review_plan: ReviewPlan, change: Change, answer: Callable[[Request], Answer]) -> list[Request]:
    """Every agent's first request, given the answers that they would get."""
    waves, requests = conduct(review_plan, SERIES["parallel"], change), []
    wave = next(waves, None)
    while wave:
        requests += wave
        wave = advance(waves, [answer(request) for request in wave])
    return requests


def example_bodies(review_plan: ReviewPlan, change: Change) -> list[dict[str, Any]]:
    """One review's request bodies, with a marked placeholder for each answer that a later stage reads."""

    def placeholder(request: Request) -> Answer:
        return Answer(text=f"[PLACEHOLDER: put the answer to the {request.agent} request here]")

    return [request.body() for request in rehearse(review_plan, change, placeholder)]


def advance(waves: Waves, answers: Sequence[Answer | None]) -> list[Request] | None:
    try:
        return waves.send(answers)
    except StopIteration:
        return None


def assumed_answer(request: Request) -> Answer:
    point = request.template.point
    if request.template.role.writes != "digest":
        return Answer(round(point.answer * request.odds))
    return Answer(
        min(max(round(point.digest_share * request.material_tokens), point.digest_min), point.digest_max)
    )


def _requests(
    stage: Stage, templates: Sequence[Template], change: Change, answers: _Answers
) -> list[Request]:
    chunks = change.chunks if stage.chunked and DIFF in stage.reads else ()
    marked, own_first = stage.layout == "marked", stage.layout == "own_first"
    requests = []
    for number, chunk in enumerate(chunks or (change,), bool(chunks)):
        last = None
        for template in templates:
            if last is None or (template.counter, template.marker) != (last.counter, last.marker):
                material, tokens = _material(stage, template, change, chunk, answers)
            last, opening = template, template.opening
            agent = f"{template.name} #{number}" if number else template.name
            shared = (
                len(opening) + len(material)
                if marked and template.role.offer.model.cache.kind != "unknown"
                else 0
            )
            if not stage.each_finding:
                requests.append(
                    Request(template, agent, opening + material + template.closing, shared, number, tokens)
                )
                continue
            for count, (finding, odds) in enumerate(_findings(template, change, answers), 1):
                middle = (finding, *material) if own_first else (*material, finding)
                prompt = opening + middle + template.closing
                requests.append(Request(template, f"{agent} #{count}", prompt, shared, number, tokens, odds))
    return requests


def _material(
    stage: Stage, template: Template, change: Change, chunk: Change, answers: _Answers
) -> tuple[Prompt, int]:
    """What the stage reads, each part inside its tags, and its tokens without them."""
    segments, total = [], 0
    for source in stage.reads:
        if source == DIFF:
            identity, tokens, text = chunk.id, chunk.tokens[template.role.column], chunk.text
        else:
            identity = f"{source} of {change.id}"
            text = "\n".join([a.text for a in answers[source] if a.text])
            tokens = template.counter.count(text) if text else sum([a.tokens for a in answers[source]])
            text = text or ("" if answers[source] else "None.")
        mark = template.marker if source is stage.reads[-1] else None
        segments.append(
            Segment(identity, tokens + template.wrapper_tokens, text and wrap(source, text), "user", mark)
        )
        total += tokens
    return tuple(segments), total


def _findings(template: Template, change: Change, answers: _Answers) -> Iterator[tuple[Segment, float]]:
    """Those of the stage before, each once, with its odds. Of an assumed 2.4, the third has odds of 0.4."""
    before = next(reversed(answers.values()))
    if any(answer.findings is None for answer in before):
        for number in range(ceil(template.point.findings)):
            text = before[0].text and wrap("finding", before[0].text)
            finding = Segment(
                f"finding {number} of {change.id}", FINDING_TOKENS + template.wrapper_tokens, text
            )
            yield finding, min(template.point.findings - number, 1)
        return
    for text in dict.fromkeys(finding for answer in before for finding in answer.findings or ()):
        yield Segment(text, template.counter.count(text) + template.wrapper_tokens, wrap("finding", text)), 1
