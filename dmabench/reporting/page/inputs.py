"""Sorts what `report` is given into runs, a history and a fleet."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from dmabench.analysis.fleet import Fleet, judge_fleet, result_files
from dmabench.analysis.members import State
from dmabench.analysis.pairing import Labelled
from dmabench.errors import InputError
from dmabench.results.files import read_document, read_report
from dmabench.results.history import StoredRun, read_history
from dmabench.storage import is_special

DEFAULT_HISTORY = Path("results")
_MAX_RUNS_OF_A_FOLDER = 50
_MAX_DETAILED_RANKS = 3


@dataclass(frozen=True)
class Inputs:
    """Everything that a page draws, once it has been read."""

    runs: Sequence[Labelled]
    history: Sequence[StoredRun] = ()  # those that ran, oldest first
    fleet: Fleet | None = None
    failed_ranks: Sequence[Labelled] = ()  # the first few


@dataclass
class Sources:
    """The files and folders that a page is drawn from, by kind."""

    runs: list[Path] = field(default_factory=list)
    ranks: list[Path] = field(default_factory=list)
    histories: list[Path] = field(default_factory=list)

    def files(self) -> list[Path]:
        stored = (file for folder in self.histories for file in folder.rglob("*.json"))
        return [*self.runs, *self.ranks, *stored]


def find_sources(places: Sequence[Path], history: Path | None, expected: int | None) -> Sources:
    if history and not _is_history(history):
        raise InputError(f"--results {history}: is not a folder of asv's results")
    histories = [*filter(_is_history, places), *filter(None, [history])]
    if not histories and _is_history(DEFAULT_HISTORY):
        histories = [DEFAULT_HISTORY]
    sources = Sources(histories=list({one.resolve(): one for one in histories}.values()))

    for folder in (one for one in places if one.is_dir() and one not in histories):
        files = result_files([folder])
        if not files and not expected:
            raise InputError(f"{folder}: holds no result files, and no results of asv")
        is_fleet = expected or len(files) > _MAX_RUNS_OF_A_FOLDER
        is_fleet = is_fleet or any(_rank_of(file) is not None for file in files)
        (sources.ranks if is_fleet else sources.runs).extend(files)

    named = result_files([one for one in places if not one.is_dir() and not is_special(one)])
    ranks = _ranks_among(named, bool(expected) and not sources.ranks)
    sources.ranks = result_files([*sources.ranks, *ranks])
    sources.runs = result_files([*sources.runs, *(file for file in named if file not in ranks)])
    sources.runs += filter(is_special, places)  # a pipe can be read only once
    return sources


def _is_history(folder: Path) -> bool:
    return folder.is_dir() and any(folder.glob("*/machine.json"))


def _rank_of(file: Path) -> int | None:
    with suppress(InputError):
        if place := read_document(file).environment().launcher:
            return place.rank
    return None


def _ranks_among(files: Sequence[Path], are_expected: bool) -> dict[Path, int | None]:
    """Files that are all of one rank are separate runs, such as two benches under srun."""
    ranks = {file: _rank_of(file) for file in files}
    known = set(ranks.values()) - {None}
    if len(known) < 2 and not are_expected:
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
    names = Counter(file.name for file in sources.runs)
    runs = [_run(file, file.name if names[file.name] == 1 else str(file)) for file in sources.runs]
    stored = (run for folder in sources.histories for run in read_history(folder) if run.ran)
    history = sorted(stored, key=lambda run: run.committed_ms)
    if sources.ranks or expected:
        fleet = judge_fleet(sources.ranks, expected)
        return Inputs(runs, history, fleet, _failed_ranks(fleet))
    if not runs and not history:
        raise InputError("there is nothing to draw: no file given holds a run")
    newest = {(run.machine, run.backend): Labelled(run.label, run.report) for run in history}
    return Inputs(runs or list(newest.values()), history)


def _failed_ranks(fleet: Fleet) -> list[Labelled]:
    found: list[Labelled] = []
    for member in fleet.members:
        if member.state is State.FAILED and len(found) < _MAX_DETAILED_RANKS:
            label = f"rank {member.rank} on {member.host}" if member.host else member.file
            found += filter(None, [_readable(Path(member.file), label)])
    return found
