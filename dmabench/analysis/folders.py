"""Finds the result files in a folder, and each one's counterpart among those of another."""

import re
from collections.abc import Callable, Hashable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from pathlib import Path
from typing import TypeVar

from dmabench.analysis.facts import host_of
from dmabench.errors import InputError
from dmabench.results import Environment, Report
from dmabench.results.files import read_report

Item = TypeVar("Item")

_FLEET_SUMMARY = re.compile(rb'\{\n "fleet":')
# What `fleet`, `compare` or `doctor` wrote with --json may lie among the results.
_OTHER_OUTPUT = re.compile(
    rb'\{\n "(fleet"|schema": 1,\n "(?!environment|interrupted|results|groups|soak)\w+")'
)
# Ways to know a GPU again, surest first. None is for a run that does not say.
SAME_GPU: tuple[Callable[[Environment], Hashable], ...] = (
    lambda facts: (host_of(facts), facts.uuid) if facts.uuid else None,
    lambda facts: (host_of(facts), facts.bus_id, facts.device_index) if host_of(facts) else None,
)
# Ways to know the GPU that took its place, as when a job was given other nodes.
SAME_PLACE: tuple[Callable[[Environment], Hashable], ...] = (
    lambda facts: (facts.launcher.rank, facts.device_index) if facts.launcher else None,
    lambda facts: facts.launcher.rank if facts.launcher else None,
    lambda facts: (facts.model, facts.device_index),
    lambda facts: (),
)


@dataclass(frozen=True)
class Labelled:
    """A report, and the name under which it is shown."""

    label: str
    report: Report
    in_folder: str = ""  # its path within the folder that was named, if one was

    @cached_property
    def cases(self) -> frozenset[tuple[str, str]]:
        return frozenset((one.pattern, one.variant) for one in self.report.results)


Pair = tuple[Labelled, Labelled]


def result_files(places: Sequence[Path], descend: bool = False) -> list[Path]:
    """With `descend`, a folder that has no results of its own stands for the folders in it."""
    for place in places:
        if not place.exists():
            raise InputError(f"{place}: there is no such file or folder")
    found = (_files_in(place, descend) if place.is_dir() else [place] for place in places)
    named = {file.resolve(): file for files in found for file in files}
    return [file for file in named.values() if not _starts_as(_FLEET_SUMMARY, file)]


def _files_in(folder: Path, descend: bool) -> list[Path]:
    own = [file for file in sorted(folder.glob("*.json")) if not _starts_as(_OTHER_OUTPUT, file)]
    if own or not descend:
        return own
    inner = (one for one in sorted(folder.glob("[!.]*/")) if not one.is_symlink())
    return [file for one in inner for file in _files_in(one, descend)]


def _starts_as(start: re.Pattern[bytes], file: Path) -> bool:
    if not file.is_file():
        return False  # a pipe can be read only once
    with suppress(OSError), file.open("rb") as content:
        return bool(start.match(content.read(64)))
    return False


def files_at(place: Path) -> list[Path]:
    """The file itself, or all that a folder holds; never nothing."""
    if not (files := result_files([place], descend=True)):
        raise InputError(f"{place}: holds no result files")
    return files


def runs_at(place: Path) -> list[Labelled]:
    is_folder = place.is_dir()
    return [
        Labelled(str(file), read_report(file), str(file.relative_to(place)) if is_folder else "")
        for file in files_at(place)
    ]


def matched(
    first: Sequence[Item],
    second: Sequence[Item],
    key: Callable[[Item], Hashable],
    likeness: Callable[[Item, Item], tuple[float, ...] | None],
    pairs: dict[int, int],
) -> None:
    """Adds to `pairs`, from places in `second` to places in `first`, items with an equal key.

    The most alike go first, and none is used twice. A key or a likeness of None matches nothing.
    """
    buckets: dict[Hashable, tuple[list[int], list[int]]] = {}
    taken = set(pairs.values())
    for side, (items, used) in enumerate(((first, taken), (second, pairs.keys()))):
        for place, item in enumerate(items):
            if place not in used and (own := key(item)) is not None:
                buckets.setdefault(own, ([], []))[side].append(place)
    for bucket in buckets.values():
        scored = ((likeness(first[a], second[b]), a, b) for a, b in product(*bucket))
        candidates = [(score, a, b) for score, a, b in scored if score is not None]
        for _, a, b in sorted(candidates, key=lambda one: one[0], reverse=True):
            if a not in taken and b not in pairs:
                pairs[b] = a
                taken.add(a)


def likeness_of(a: Labelled, b: Labelled) -> tuple[float, ...] | None:
    """None for a soak and another run, and for other runs that share no case and no name."""
    ours, theirs = a.report, b.report
    same_name = bool(a.in_folder) and a.in_folder == b.in_folder
    shared = len(a.cases & b.cases)
    are_alike = bool(ours.soak and theirs.soak) if ours.soak or theirs.soak else shared > 0
    if not same_name and not are_alike:
        return None
    return (
        ours.timed == theirs.timed,
        ours.environment.model == theirs.environment.model,
        same_name,
        shared / (len(a.cases | b.cases) or 1),
    )


def are_of_one_command(a: Labelled, b: Labelled) -> bool:
    """Whether both time their cases or neither does, and they have one in common."""
    return a.report.timed == b.report.timed and likeness_of(a, b) is not None


def paired(first: Sequence[Labelled], second: Sequence[Labelled], whole: bool) -> list[Pair]:
    """Each run of `second` after its counterpart in `first`, or after an empty run.

    If `second` should be the `whole` of `first`, what is left of that meets an empty run too.
    """
    pairs: dict[int, int] = {}
    by_gpu, by_place = map(of_runs, SAME_GPU), map(of_runs, SAME_PLACE)
    for key in (*by_gpu, lambda run: run.in_folder or None, *by_place):
        matched(first, second, key, likeness_of, pairs)
    found = [
        (first[pairs[place]] if place in pairs else _stand_in(first, b), b)
        for place, b in enumerate(second)
    ]
    taken = set(pairs.values())
    left = (a for place, a in enumerate(first) if whole and place not in taken)
    return found + [(a, _nothing_like(a)) for a in left]


def of_runs(key: Callable[[Environment], Hashable]) -> Callable[[Labelled], Hashable]:
    return lambda run: key(run.report.environment)


def _stand_in(first: Iterable[Labelled], b: Labelled) -> Labelled:
    """A GPU that the baseline lacks is held against another one's run of the same command."""
    alike = (a for a in first if are_of_one_command(a, b))
    return max(alike, key=lambda a: likeness_of(a, b) or (), default=_nothing_like(b))


def _nothing_like(run: Labelled) -> Labelled:
    return replace(run, label=f"no file like {run.label}", report=Report(run.report.environment))
