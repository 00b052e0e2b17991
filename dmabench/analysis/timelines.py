"""Sorts runs into trends: asv's by commit, and result files by date and GPU."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from dmabench.analysis.facts import host_of
from dmabench.analysis.folders import (
    SAME_GPU,
    SAME_PLACE,
    Labelled,
    are_of_one_command,
    matched,
    of_runs,
)
from dmabench.analysis.trend import Line, Position, Trend
from dmabench.results import Environment, Verdict
from dmabench.results.history import StoredRun

_LAST_MS = 253_402_300_799_000  # that a datetime can hold
_LONGEST_DATE = timedelta(hours=12)
_MOST_LINES = 8  # as many as a chart has colours

_Dated = tuple[datetime, Labelled]
_Runs = dict[int, list[Labelled]]  # of one line, by position


def trends_by_commit(history: Iterable[StoredRun]) -> Iterator[Trend]:
    """One for each machine and backend."""
    series: dict[tuple[str, str], dict[str, StoredRun]] = {}
    # asv keeps a file for each Python environment; of one commit's, the fullest is drawn.
    for run in sorted(history, key=lambda run: (run.committed_ms, _cases_run(run))):
        series.setdefault((run.machine, run.backend), {})[run.commit] = run
    for (machine, _), by_commit in sorted(series.items()):
        runs = list(by_commit.values())
        positions = [Position(run.commit[:8], _day(run)) for run in runs]
        line = Line(machine, {at: [Labelled(run.label, run.report)] for at, run in enumerate(runs)})
        yield Trend(machine, "commit", positions, [line])


def _cases_run(run: StoredRun) -> int:
    return sum(result.verdict is not Verdict.SKIPPED for result in run.report.results)


def _day(run: StoredRun) -> str:
    return f"{datetime.fromtimestamp(min(max(run.committed_ms, 0), _LAST_MS) / 1000, UTC):%Y-%m-%d}"


def started(facts: Environment) -> datetime | None:
    """When a run began, in UTC; None if its file does not say."""
    with suppress(ValueError, OverflowError):
        time = datetime.fromisoformat(facts.started or "")
        return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)
    return None


def trends_by_date(runs: Iterable[Labelled]) -> Iterator[Trend]:
    """One for each backend that repeated a case; with many GPUs, one for each host too.

    Soaks are left out, since they pick their cases at random.
    """
    backends: dict[str | None, list[_Dated]] = {}
    for run in runs:
        facts = run.report.environment
        if (time := started(facts)) and run.cases and not run.report.soak:
            backends.setdefault(facts.backend, []).append((time, run))
    for own in backends.values():
        dates = _dates(sorted(own, key=lambda one: one[0]))
        lines = _lines(dates)
        if not any(map(_repeats_a_case, lines)):
            continue
        positions = _positions([date[0][0] for date in dates])
        hosts: dict[str, list[_Runs]] = {}
        for line in lines:
            host = host_of(_last(line).report.environment) if len(lines) > _MOST_LINES else None
            hosts.setdefault(host or "", []).append(line)
        for host, of_the_host in sorted(hosts.items()):
            yield Trend(host, "date", positions, _named(of_the_host))


def superseded(runs: Sequence[Labelled], trends: Sequence[Trend]) -> list[Labelled]:
    """The runs whose command was run again on a later date."""
    soaks = [
        (time, run) for run in runs if run.report.soak and (time := started(run.report.environment))
    ]
    newest = max((time for time, _ in soaks), default=None)
    older = [run for time, run in soaks if newest and newest - time > _LONGEST_DATE]
    for line in (line for trend in trends for line in trend.lines):
        *earlier, last = line.runs.values()
        own = (run for date in earlier for run in date)
        older += (run for run in own if any(are_of_one_command(run, one) for one in last))
    return older


def _gpu(run: Labelled) -> Hashable:
    facts = run.report.environment
    rank = facts.launcher.rank if facts.launcher else None
    return facts.uuid, host_of(facts), facts.device, facts.bus_id, facts.device_index, rank


def _dates(runs: Sequence[_Dated]) -> list[list[_Dated]]:
    """Runs belong to one date for some hours, unless a GPU or a rank repeats its command."""
    dates: list[list[_Dated]] = []
    seen: dict[Hashable, list[Labelled]] = {}
    for time, run in runs:
        facts = run.report.environment
        keys = [_gpu(run)]
        if facts.launcher:
            keys.append((facts.launcher.rank, facts.device_index))
        repeats = any(are_of_one_command(one, run) for key in keys for one in seen.get(key, ()))
        if not dates or repeats or time - dates[-1][0][0] > _LONGEST_DATE:
            dates.append([])
            seen = {}
        dates[-1].append((time, run))
        for key in keys:
            seen.setdefault(key, []).append(run)
    return dates


def _lines(dates: Sequence[Sequence[_Dated]]) -> list[_Runs]:
    lines: list[_Runs] = []
    for position, date in enumerate(dates):
        by_gpu: dict[Hashable, list[Labelled]] = {}
        for _, run in date:
            by_gpu.setdefault(_gpu(run), []).append(run)
        gpus, ends = list(by_gpu.values()), list(map(_last, lines))
        pairs: dict[int, int] = {}
        for key in (*SAME_GPU, *SAME_PLACE):
            matched(ends, [runs[0] for runs in gpus], of_runs(key), _same_model, pairs)
        for place, runs in enumerate(gpus):
            if place in pairs:
                lines[pairs[place]][position] = runs
            else:
                lines.append({position: runs})
    return lines


def _last(line: _Runs) -> Labelled:
    return line[max(line)][-1]


def _same_model(a: Labelled, b: Labelled) -> tuple[bool]:
    return (a.report.environment.model == b.report.environment.model,)


def _repeats_a_case(line: _Runs) -> bool:
    dates = (
        {(run.report.timed, case) for run in runs for case in run.cases} for runs in line.values()
    )
    return any(count > 1 for count in Counter(case for date in dates for case in date).values())


def _positions(starts: Sequence[datetime]) -> list[Position]:
    """Named by day; or by day and time, if a day has several."""
    days = [f"{start:%Y-%m-%d}" for start in starts]
    names = days if len(set(days)) == len(days) else [f"{start:%m-%d %H:%M}" for start in starts]
    return list(map(Position, names, days))


def _named(lines: Sequence[_Runs]) -> list[Line]:
    """Each by its newest GPU, with as much as tells them apart."""

    def words(line: _Runs) -> tuple[str, str, int]:
        facts = _last(line).report.environment
        return host_of(facts) or "", facts.uuid or "", facts.device_index or 0

    lines = sorted(lines, key=lambda line: words(line)[::2])
    places = Counter(words(line)[::2] for line in lines)
    named = []
    for line in lines:
        host, uuid, index = words(line)
        name = f"device {index}" if places[host, index] == 1 or not uuid else uuid[:12]
        has_one_host = len({host for host, _ in places}) == 1
        named.append(Line(name if has_one_host else f"{host} {name}".strip(), line))
    return named
