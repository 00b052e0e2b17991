"""Gathers the patterns that a command is to work on."""

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from dmabench.errors import InputError
from dmabench.patterns.files import load
from dmabench.patterns.model import MAX_NAME_LENGTH, Pattern
from dmabench.patterns.sets import DEFAULT_SET, patterns_of, random_patterns_of

FUZZ_COUNT = 500


def select(
    files: Sequence[Path],
    only: Sequence[str],
    built_in: Callable[[], list[Pattern]],
    sets: Sequence[str] = (),
) -> list[Pattern]:
    """The patterns of the files and then the sets, or else of `built_in`, that match `only`."""
    if files or sets:
        patterns = [pattern for file in files for pattern in load(file)] + patterns_of(sets)
    else:
        patterns = built_in()
    wanted = matching([pattern.name for pattern in patterns], only, "pattern")
    return _named_apart([pattern for pattern in patterns if pattern.name in wanted])


def select_random(
    seed: int, count: int, only: Sequence[str], sets: Sequence[str] = ()
) -> tuple[Iterable[Pattern], int]:
    """The patterns that `fuzz` runs, and how many. Without `only`, each is drawn when needed."""
    drawn = random_patterns_of(sets or [DEFAULT_SET], seed, count)
    if not only:
        return drawn, count
    patterns = select((), only, lambda: list(drawn))
    return patterns, len(patterns)


def matching(names: Sequence[str], only: Sequence[str], noun: str) -> set[str]:
    """The names that match any glob of `only`, or all of them if it is empty.

    A glob that matches nothing is an error, so that a typing mistake cannot drop cases unnoticed.
    """
    wanted = set() if only else set(names)
    for glob in only:
        matches = {name for name in names if name == glob or fnmatchcase(name, glob)}
        if not matches:
            nearest = difflib.get_close_matches(glob, names, 1)
            hint = f"; did you mean {nearest[0]!r}?" if nearest else ""
            raise InputError(f"--only {glob!r} matches no {noun}{hint}")
        wanted |= matches
    return wanted


def _named_apart(patterns: list[Pattern]) -> list[Pattern]:
    """Makes names unique. If two files use one name, the later pattern becomes `name#2`."""
    named: dict[str, Pattern] = {}
    for pattern in patterns:
        name, count = pattern.name, 1
        while name in named:
            count += 1
            name = f"{pattern.name[: MAX_NAME_LENGTH - 8]}#{count}"
        named[name] = pattern if count == 1 else replace(pattern, name=name)
    return list(named.values())
