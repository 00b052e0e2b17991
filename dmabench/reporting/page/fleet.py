"""The page's section on a cluster job: its ranks' states, and their times against healthy ones."""

from collections.abc import Iterator, Sequence
from itertools import groupby

from dmabench.analysis.fleet import Fleet
from dmabench.analysis.members import Member, State
from dmabench.reporting.fleet import (
    in_trouble,
    outcome,
    ranks_text,
    remarks,
    time_cells,
    time_headings,
)
from dmabench.reporting.page.blocks import (
    Axis,
    Badge,
    Block,
    Card,
    Facts,
    LineChart,
    RankMap,
    RankRun,
    Reference,
    Series,
    Table,
    Text,
    Tone,
)
from dmabench.reporting.page.inputs import Inputs

_MAX_LISTED_RANKS, _MAX_NOTES = 500, 20
_TONES: dict[State, Tone] = {State.PASS: "good", State.SLOW: "warning", State.UNFINISHED: "warning"}


def fleet(inputs: Inputs) -> Iterator[Block]:
    if inputs.fleet:
        yield Card(outcome(inputs.fleet), list(_blocks(inputs.fleet)))


def _blocks(judged: Fleet) -> Iterator[Block]:
    yield RankMap(judged.expected, _runs(judged))
    yield Facts(
        [
            (state, f"rank {ranks_text(ranks)}")
            for state in State
            if state is not State.PASS
            and (ranks := [one.rank for one in judged.members if one.state is state])
        ]
    )
    notes = remarks(judged)
    yield from (Text(note, "warning") for note in notes[:_MAX_NOTES])
    yield from _rest(notes[_MAX_NOTES:], "notes")
    ranked = [one for one in judged.members if one.rank is not None]
    if held := [one for one in ranked if one.baseline_time]:
        yield _time_chart(held, "case", "baseline", [one.baseline_time for one in held])
    if timed := [one for one in ranked if one.relative_time]:
        yield _time_chart(timed, "path", "healthy", [one.relative_time for one in timed])
        yield _time_chart(timed, "case", "healthy", [one.worst_case_time for one in timed])

    listed = judged.members
    if len(listed) > _MAX_LISTED_RANKS:
        listed = in_trouble(judged)
    listed = sorted(listed, key=lambda one: list(State).index(one.state))
    if listed:
        headings = (">rank", "state", "host", "device", *time_headings(judged), "why")
        yield Table(
            headings, [_row(judged, one) for one in listed[:_MAX_LISTED_RANKS]], searchable=True
        )
    yield from _rest(listed[_MAX_LISTED_RANKS:], "ranks in trouble")


def _rest(left_out: Sequence[object], what: str) -> Iterator[Text]:
    if left_out:
        yield Text(f"{len(left_out):,} more {what}; dmabench fleet --json has them all.", "quiet")


def _runs(judged: Fleet) -> list[RankRun]:
    """Neighbours that are alike. A rank with several files shows the worst."""
    best_first = sorted(judged.members, key=lambda one: -list(State).index(one.state))
    by_rank = {one.rank: (one.state, one.reason) for one in best_first}
    runs = []
    for alike, ranks in groupby(range(judged.expected), by_rank.__getitem__):
        first, *others = ranks
        runs.append(RankRun(first, 1 + len(others), *alike))
    return runs


def _time_chart(
    timed: Sequence[Member], worst: str, measure: str, ratios: Sequence[float | None]
) -> LineChart:
    points = list(zip(timed, ratios, strict=True))
    series = [
        Series(
            state,
            state,
            [ratio if one.state is state else None for one, ratio in points],
            [_tip(one, ratio, measure) if one.state is state else "" for one, ratio in points],
        )
        for state in State
        if any(one.state is state for one in timed)
    ]
    return LineChart(
        f"Time against the {measure} devices of the same model, on each rank's worst {worst}",
        Axis("rank", "count"),
        Axis(f"time / {measure}"),
        [one.rank or 0 for one in timed],
        series,
        reference=Reference(1, measure),
        marks="dots",
    )


def _tip(member: Member, ratio: float | None, measure: str) -> str:
    return f"rank {member.rank} {member.host}\n{ratio or 0:.2f} times the {measure} time"


def _row(judged: Fleet, member: Member) -> list[str | Badge]:
    state = Badge(member.state, _TONES.get(member.state, "bad"))
    device = member.model if member.device is None else f"{member.device}: {member.model}"
    return [
        ranks_text([member.rank]),
        state,
        member.host,
        device,
        *time_cells(judged, member),
        member.reason,
    ]
