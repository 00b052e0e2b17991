"""The page's sections on cases over time: by date from result files, and by commit from asv's."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from dmabench.analysis.comparison import CasePair
from dmabench.analysis.facts import Difference
from dmabench.analysis.timelines import trends_by_commit
from dmabench.analysis.trend import FAILURES, Line, Step, Trend
from dmabench.reporting.page.blocks import Badge, Block, Card, Table, Text
from dmabench.reporting.page.inputs import Inputs
from dmabench.reporting.page.trend_charts import MARKS, charts, fact_name, worst_mark
from dmabench.reporting.page.wording import hardware, key_blocks
from dmabench.reporting.submission import marked
from dmabench.units import counted

_MAX_DRAWN_TRENDS, _MAX_LISTED_STEPS, _MAX_SUMMED_UP = 8, 1000, 5
_MAX_NAMED = 3


@dataclass(frozen=True)
class _Turn:
    """A position at which a case or a fact changed."""

    name: str
    steps: Sequence[tuple[Line, Step]]
    causes: dict[Difference, list[str]]  # each with the lines that it is of


def by_commit(inputs: Inputs) -> Iterator[Block]:
    for trend in trends_by_commit(inputs.history):
        yield Card(_title(trend), list(_blocks(trend, is_drawn=True)))


def by_date(inputs: Inputs) -> Iterator[Block]:
    yield from (Text(note, "quiet") for note in inputs.trend_notes)
    trends = sorted(inputs.trends, key=lambda trend: not _has_steps(trend))
    for number, trend in enumerate(trends):
        blocks = list(_blocks(trend, is_drawn=number < _MAX_DRAWN_TRENDS))
        yield Card(_title(trend), blocks, folded=number > 0 and not _has_steps(trend))


def summary_cards(inputs: Inputs) -> Iterator[Card]:
    """For the page's summary: the newest steps of the dated runs, and what changed at each."""
    for trend in [one for one in inputs.trends if _has_steps(one)][:_MAX_DRAWN_TRENDS]:
        turns = [turn for turn in _turns(trend) if turn.steps][:_MAX_SUMMED_UP]
        lines = [Text(_extent(trend)), *(Text(_in_brief(turn, trend)) for turn in turns)]
        yield Card(f"Trend · {_title(trend)}", lines, Badge("steps", "warning"))


def _in_brief(turn: _Turn, trend: Trend) -> str:
    """Its steps, and what changed on the devices that have them: the likeliest cause in full."""
    causes = [cause for _, step in turn.steps for cause in step.causes]
    changed = "No recorded fact changed."
    if causes:
        first, (_, *others) = causes[0], dict.fromkeys(map(fact_name, causes))
        in_full = f"{fact_name(first, whole=True)} from {first.before} to {first.after}"
        changed = f"Changed: {', '.join([in_full, *others])}."
    return f"{turn.name}: {_step_counts(turn, trend)}. {changed}"


def _has_steps(trend: Trend) -> bool:
    return any(line.steps for line in trend.lines)


def _title(trend: Trend) -> str:
    newest = (line.runs[max(line.runs)][0].report for line in trend.lines)
    return " · ".join(filter(None, [trend.title, *dict.fromkeys(map(hardware, newest))]))


def _extent(trend: Trend) -> str:
    days = " to ".join(dict.fromkeys([trend.positions[0].day, trend.positions[-1].day]))
    devices = f", on {len(trend.lines)} devices" if len(trend.lines) > 1 else ""
    steps = counted(sum(len(line.steps) for line in trend.lines), "step")
    return f"{counted(len(trend.positions), trend.noun)}, {days}{devices}; {steps}."


def _blocks(trend: Trend, is_drawn: bool) -> Iterator[Block]:
    yield Text(_extent(trend), "quiet")
    if turns := _turns(trend):
        rows = [row for turn in turns for row in _turn_rows(turn, trend)]
        yield Table((trend.noun, "steps", "what changed", "from", "to"), rows)
    if is_drawn:
        yield from charts(trend)
    else:
        yield Text("For its charts, give report only this host's files.", "quiet")
    if steps := [(turn, *one) for turn in turns for one in turn.steps]:
        yield _steps_card(trend, steps)


def _turns(trend: Trend) -> list[_Turn]:
    """Newest first."""
    steps: dict[int, list[tuple[Line, Step]]] = {}
    causes: dict[int, dict[Difference, dict[str, None]]] = {}
    for line in trend.lines:
        for step in line.steps:
            steps.setdefault(step.position, []).append((line, step))
        for position, own in line.causes.items():
            for cause in own:
                causes.setdefault(position, {}).setdefault(cause, {})[line.name] = None
    return [
        _Turn(
            trend.positions[position].name,
            steps.get(position, []),
            {cause: list(lines) for cause, lines in causes.get(position, {}).items()},
        )
        for position in sorted(steps.keys() | causes.keys(), reverse=True)
    ]


def _on(names: Iterable[str], trend: Trend) -> str:
    """Which of a trend's lines these are; nothing, if they are all."""
    own = list(dict.fromkeys(names))
    if len(own) == len({line.name for line in trend.lines}):
        return ""
    return f" on {', '.join(own) if len(own) <= _MAX_NAMED else f'{len(own)} devices'}"


def _step_counts(turn: _Turn, trend: Trend) -> str:
    cases = {(step.case.change, step.case.pattern, step.case.path) for _, step in turn.steps}
    counts = Counter(change for change, *_ in cases)
    parts = (f"{counted(counts[one], 'case')} {MARKS[one][0]}" for one in MARKS if counts[one])
    return ", ".join(parts) + _on((line.name for line, _ in turn.steps), trend)


def _turn_rows(turn: _Turn, trend: Trend) -> Iterator[list[str | Badge]]:
    """A row for each fact. Only the first says where it is, so that they read as one."""
    steps: str | Badge = "none"
    if turn.steps:
        _, tone = worst_mark(step for _, step in turn.steps)
        steps = Badge(_step_counts(turn, trend), tone)
    facts: dict[str, list[tuple[Difference, list[str]]]] = {}
    for cause, names in turn.causes.items():
        facts.setdefault(cause.name, []).append((cause, names))
    cells = []
    for (cause, names), *others in facts.values():
        # A new host brings a UUID for each of its GPUs, and one row stands for them all.
        names = names + [name for _, own in others for name in own]
        more = f" (and {len(others)} more)" if others else ""
        cells.append(
            [fact_name(cause, whole=True) + _on(names, trend), cause.before, cause.after + more]
        )
    nothing = "only the commit" if trend.noun == "commit" else "no recorded fact"
    for number, row in enumerate(cells or [[nothing, "", ""]]):
        yield ["", "", *row] if number else [turn.name, steps, *row]


def _steps_card(trend: Trend, steps: Sequence[tuple[_Turn, Line, Step]]) -> Card:
    has_lines = len(trend.lines) > 1
    headings = [trend.noun, *(["device"] if has_lines else []), "pattern", "path", "change"]
    rows: list[list[str | Badge]] = [
        [
            *(turn.name, *([line.name] if has_lines else []), step.case.pattern, step.case.path),
            *(Badge(*MARKS[step.case.change]), _outcome(step.case)),
        ]
        for turn, line, step in steps[:_MAX_LISTED_STEPS]
    ]
    table = Table([*headings, f">time, against the {trend.noun} before"], rows, searchable=True)
    blocks = [table, *key_blocks(_outcome(step.case) for *_, step in steps)]
    if rest := steps[_MAX_LISTED_STEPS:]:
        blocks.append(Text(f"{len(rest):,} more are not shown here.", "quiet"))
    is_gentle = not any(step.case.change in FAILURES for *_, step in steps)
    return Card("The steps", blocks, folded=is_gentle)


def _outcome(case: CasePair) -> str:
    if case.ratio:
        return marked(f"{case.ratio:.3f}", case.mixed_submission)
    return case.b.verdict if case.b else "missing"
