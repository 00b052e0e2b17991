"""Gathers the patterns that a command is to work on."""

import difflib
from collections.abc import Callable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path

from dmabench.errors import InputError
from dmabench.patterns.files import load
from dmabench.patterns.model import MAX_NAME_LENGTH, Pattern
from dmabench.patterns.sets import patterns_of


def select(
    files: Sequence[Path],
    only: Sequence[str],
    built_in: Callable[[], list[Pattern]],
    sets: Sequence[str] = (),
) -> list[Pattern]:
    """Those of the files, then those of the sets; with neither, those of `built_in`."""
    if files or sets:
        patterns = [pattern for file in files for pattern in load(file)] + patterns_of(sets)
    else:
        patterns = built_in()
    wanted = matching([pattern.name for pattern in patterns], only, "pattern")
    return _named_apart([pattern for pattern in patterns if pattern.name in wanted])


def matching(names: Sequence[str], only: Sequence[str], noun: str) -> set[str]:
    """A glob that matches nothing is an error: a mistyped name must not shrink a gate unnoticed."""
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
    """Two files may use one name; the later pattern becomes `name#2`."""
    named: dict[str, Pattern] = {}
    for pattern in patterns:
        name, count = pattern.name, 1
        while name in named:
            count += 1
            name = f"{pattern.name[: MAX_NAME_LENGTH - 8]}#{count}"
        named[name] = pattern if count == 1 else replace(pattern, name=name)
    return list(named.values())
