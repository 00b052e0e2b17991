"""Sorts what `report` is given into runs, comparisons, trends, a history and a fleet."""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from dmabench.analysis.comparison import compare
from dmabench.analysis.fleet import Fleet, judge_fleet
from dmabench.analysis.folders import (
    Labelled,
    Pair,
    are_of_one_command,
    files_at,
    paired,
    result_files,
    runs_at,
)
from dmabench.analysis.members import State
from dmabench.analysis.timelines import started, superseded, trends_by_date
from dmabench.analysis.trend import Trend
from dmabench.backends import backend_named
from dmabench.errors import InputError
from dmabench.reporting.comparison import Titled
from dmabench.results import Environment, Report
from dmabench.results.files import read_document, read_report
from dmabench.results.history import StoredRun, is_history, read_history
from dmabench.results.size_limit import TooLargeError
from dmabench.storage import is_special
from dmabench.units import counted

DEFAULT_HISTORY = Path("results")
_MAX_DETAILED_RANKS, _MAX_DETAILED_RUNS = 3, 8
_FILES_THAT_SHOW_STEPS = 50
_MAX_SEPARATE_RUNS = 1000
_MAX_RANKS_IN_A_TREND = 4000  # they are held in memory whole


@dataclass(frozen=True)
class Inputs:
    """Everything that a page draws, once it has been read."""

    runs: Sequence[Labelled]
    history: Sequence[StoredRun] = ()  # those that ran, oldest first
    fleet: Fleet | None = None
    failed_ranks: Sequence[Labelled] = ()  # the first few
    comparisons: Sequence[Titled] = ()
    trends: Sequence[Trend] = ()  # of dated result files
    trend_notes: Sequence[str] = ()  # what the reader should know was left out


@dataclass
class Sources:
    """The files and folders that a page is drawn from, by kind."""

    runs: list[Path] = field(default_factory=list)
    ranks: list[Path] = field(default_factory=list)
    histories: list[Path] = field(default_factory=list)
    baseline: Path | None = None
    has_folders: bool = False  # of result files
    has_default_history: bool = False

    def files(self) -> list[Path]:
        stored = (file for folder in self.histories for file in folder.rglob("*.json"))
        earlier = files_at(self.baseline) if self.baseline else ()
        return [*self.runs, *self.ranks, *stored, *earlier]

    @cached_property
    def read_runs(self) -> list[Labelled]:
        """Kept, since a pipe can be read only once."""
        names = Counter(file.name for file in self.runs)
        return [_run(file, file.name if names[file.name] == 1 else str(file)) for file in self.runs]

    def reports(self) -> Iterator[tuple[str, Report]]:
        """Each that was named, with its name. A rank's unreadable file gives only the error."""
        yield from zip(map(str, self.runs), (run.report for run in self.read_runs), strict=True)
        for file in self.ranks:
            try:
                yield str(file), read_report(file)
            except TooLargeError:
                raise
            except InputError as error:
                yield str(file), Report(Environment(error=str(error)), interrupted=True)
        for folder in () if self.has_default_history else self.histories:
            yield from ((run.label, run.report) for run in read_history(folder) if run.ran)


def find_sources(
    places: Sequence[Path], history: Path | None, expected: int | None, baseline: Path | None = None
) -> Sources:
    if history and not is_history(history):
        raise InputError(f"--results {history}: is not a folder of asv's results")
    histories = [*filter(is_history, places), *filter(None, [history])]
    sources = Sources(baseline=baseline)
    if not histories and is_history(DEFAULT_HISTORY):
        histories, sources.has_default_history = [DEFAULT_HISTORY], True
    sources.histories = list({one.resolve(): one for one in histories}.values())

    for folder in (one for one in places if one.is_dir() and one not in histories):
        # Ranks that wrote nothing must not pass on older files in a folder below.
        files = result_files([folder], descend=not expected)
        if not files and not expected:
            raise InputError(f"{folder}: holds no result files, and no results of asv")
        is_fleet = expected or (
            any(_rank_of(file) is not None for file in files) and not _are_steps(files)
        )
        (sources.ranks if is_fleet else sources.runs).extend(files)
        sources.has_folders = True

    named = result_files([one for one in places if not one.is_dir() and not is_special(one)])
    among = _ranks_among(named, bool(expected) and not sources.ranks)
    sources.ranks = result_files([*sources.ranks, *among])
    sources.runs = result_files([*sources.runs, *(file for file in named if file not in among)])
    pipes = list(filter(is_special, places))  # which can be read only once
    order = {place: number for number, place in enumerate(places)}
    sources.runs = sorted([*sources.runs, *pipes], key=lambda file: order.get(file, -1))
    return sources


def _rank_of(file: Path) -> int | None:
    with suppress(InputError):
        if place := read_document(file).environment().launcher:
            return place.rank
    return None


def _are_steps(files: Sequence[Path]) -> bool:
    """Whether a rank wrote files for several GPUs or commands, so that they are no one fleet."""
    seen: dict[Hashable, set[Hashable]] = {}
    for file in files[:_FILES_THAT_SHOW_STEPS]:
        with suppress(InputError):
            document = read_document(file)
            facts = document.environment()
            if facts.launcher and (time := started(facts)) and not document.interrupted:
                cases = frozenset((one.pattern, one.is_timed) for one in document.results)
                seen.setdefault((facts.launcher, time.date()), set()).add(
                    (facts.device_index, cases)
                )
    return any(len(own) > 1 for own in seen.values())


def _ranks_among(files: Sequence[Path], are_expected: bool) -> dict[Path, int | None]:
    """Files that are all of one rank are separate runs, such as two benches under srun."""
    ranks = {file: _rank_of(file) for file in files}
    known = set(ranks.values()) - {None}
    if not are_expected and (len(known) < 2 or _are_steps(files)):
        return {}
    # A rank that was killed may have left a file that cannot be read.
    return {
        file: rank
        for file, rank in ranks.items()
        if rank is not None or not known or not _readable(file, "")
    }


def _run(file: Path, label: str) -> Labelled:
    report = read_report(file)
    return Labelled(label, replace(report, no_skips=bool(report.environment.no_skips)))


def _readable(file: Path, label: str) -> Labelled | None:
    with suppress(InputError):
        return _run(file, label)
    return None


def read_inputs(sources: Sources, expected: int | None) -> Inputs:
    runs = sources.read_runs
    stored = (run for folder in sources.histories for run in read_history(folder) if run.ran)
    history = sorted(stored, key=lambda run: run.committed_ms)
    if sources.ranks or expected:
        fleet = judge_fleet(sources.ranks, expected, baseline=sources.baseline)
        inputs = Inputs(runs, history, fleet, _failed_ranks(fleet))
        return _with_trends(inputs, sources.ranks if fleet.earlier_files else ())
    if not runs and not history:
        raise InputError("there is nothing to draw: no file given holds a run")
    comparisons = [
        Titled(a.label, b.label, compare(a.report, b.report)) for a, b in _pairs(sources)
    ]
    if not runs:
        newest = {(run.machine, run.backend): Labelled(run.label, run.report) for run in history}
        return Inputs(list(newest.values()), history)
    inputs = Inputs(runs, history, comparisons=comparisons)
    return inputs if comparisons and not sources.baseline else _with_trends(inputs, ())


def _pairs(sources: Sources) -> list[Pair]:
    """The runs with their baselines; or else two files of one command, in the order given."""
    runs = sources.read_runs
    if sources.baseline:
        earlier = runs_at(sources.baseline)
        found = [(a, b) for a, b in paired(earlier, runs, sources.has_folders) if a.cases]
        if not found and runs and len(earlier) == 1:  # every case was lost, as `compare` would say
            return [(earlier[0], runs[-1])]
        if not found:
            raise InputError(f"--baseline {sources.baseline}: has none of these runs' cases")
        return found
    if len(runs) != 2 or sources.has_folders or not are_of_one_command(*runs):
        return []
    ours, theirs = (run.report.environment.backend or "" for run in runs)
    has_own_section = any(
        backend_named(one).compared_with == other for one, other in ((ours, theirs), (theirs, ours))
    )
    return [] if has_own_section else [(runs[0], runs[1])]


def _with_trends(inputs: Inputs, ranks: Sequence[Path]) -> Inputs:
    """The newest runs come first. Of many, the older are kept only if they went wrong."""
    notes = []
    if len(ranks) > _MAX_RANKS_IN_A_TREND:
        notes.append(
            f"A trend takes at most {_MAX_RANKS_IN_A_TREND:,} ranks' files, and these are "
            f"{len(ranks):,}. Give report those of fewer hosts or dates."
        )
        ranks = ()
    of_ranks = filter(None, (_readable(file, str(file)) for file in ranks))
    trends = list(trends_by_date([*inputs.runs, *of_ranks]))
    runs = inputs.runs
    if not trends and len(runs) > _MAX_SEPARATE_RUNS:
        raise InputError(f"{len(runs):,} runs are too many for a page; for a fleet, give --expect")
    older = set(map(id, superseded(runs, trends))) if trends else set()
    runs = sorted(runs, key=lambda run: id(run) in older)
    if len(runs) > _MAX_DETAILED_RUNS:
        runs = [run for run in runs if id(run) not in older or not _went_well(run.report)]
        if left_out := len(inputs.runs) - len(runs):
            notes.append(
                f"The other sections leave out {counted(left_out, 'earlier run')} that passed."
            )
    return replace(inputs, runs=runs, trends=trends, trend_notes=notes)


def _went_well(report: Report) -> bool:
    return not (report.exit_status() or report.interrupted or report.environment.error)


def _failed_ranks(fleet: Fleet) -> list[Labelled]:
    found: list[Labelled] = []
    for member in fleet.members:
        if member.state is State.FAILED and len(found) < _MAX_DETAILED_RANKS:
            label = f"rank {member.rank} on {member.host}" if member.host else member.file
            found += filter(None, [_readable(Path(member.file), label)])
    return found
