"""From `--path` and `--param` to the variants that a command runs."""

import math
import os
import sys
from collections.abc import Collection, Sequence
from importlib.machinery import PathFinder
from itertools import product
from pathlib import Path

from dmabench.backends import default_backend
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.paths import ALL_PATHS, BUILT_IN, check_path, paths_on
from dmabench.patterns.model import MAX_NAME_LENGTH
from dmabench.runner.requests import Params, Variant

MAX_COMBINATIONS = 1000


def chosen_paths(
    given: Sequence[str],
    backend: str | None,
    fault: Fault | None,
    usable: Collection[str] = BUILT_IN,
) -> list[Variant]:
    """The paths to run. `all` stands for the backend's that are `usable` and have the fault."""
    named: list[Variant] = []
    for value in given:
        if value == ALL_PATHS:
            own = [path for path in paths_on(backend or default_backend()) if path in usable]
            named += [Variant(path) for path in own if not fault or path in fault.paths]
        else:
            named.append(labelled(value))
    by_label: dict[str, Variant] = {}
    for one in named:
        check_path(one.path, fault)
        if by_label.setdefault(one.label or one.path, one).path != one.path:
            raise InputError(f"--path {one.option}: another path has that label")
    return list(by_label.values())


def labelled(value: str) -> Variant:
    """Reads `SPEC` or `LABEL=SPEC`. The name of a file or a module may itself hold a `=`."""
    label, equals, path = value.partition("=")
    if not equals or _names_an_engine(value):
        return Variant(value)
    if not 0 < len(label) <= MAX_NAME_LENGTH or not label.isprintable():
        raise InputError(
            f"--path {value}: a label must be 1 to {MAX_NAME_LENGTH} printable characters"
        )
    if label in (*BUILT_IN, ALL_PATHS):
        raise InputError(f"--path {value}: {label} is a built-in path, so choose another label")
    return Variant(path, label)


def _names_an_engine(value: str) -> bool:
    """Whether the part before the last colon is a file or a module that exists."""
    where = value.rpartition(":")[0]
    if "=" not in where:
        return bool(where)
    package = where.partition(".")[0]
    is_module = PathFinder.find_spec(package, [*sys.path, str(Path.cwd())]) is not None
    return is_module or os.path.isfile(where)  # noqa: PTH113 (Path.is_file can raise)


def with_params(paths: Sequence[Variant], given: Sequence[str]) -> list[Variant]:
    """Each engine once for each combination of values. A built-in path takes no parameters."""
    combinations = _combinations(given)
    if given and all(one.path in BUILT_IN for one in paths):
        raise InputError("--param: only an engine takes parameters; name one with --path")
    return [
        Variant(one.path, one.label, params)
        for one in paths
        for params in ([()] if one.path in BUILT_IN else combinations)
    ]


def _combinations(given: Sequence[str]) -> list[Params]:
    values: dict[str, dict[str, None]] = {}  # by name; the inner dict is an ordered set
    for text in given:
        name, equals, listed = text.partition("=")
        if not (name and equals and text.isprintable()):
            raise InputError(f"--param {text}: must be NAME=VALUE or NAME=V1,V2, in printable text")
        values.setdefault(name, {}).update(dict.fromkeys(listed.split(",")))
    if (count := math.prod(map(len, values.values()))) > MAX_COMBINATIONS:
        raise InputError(
            f"--param: gives {count:,} combinations, and the limit is {MAX_COMBINATIONS:,}"
        )
    return [tuple(zip(values, chosen, strict=True)) for chosen in product(*values.values())]


def options_for(variants: Sequence[Variant]) -> list[str]:
    """The `--path` and `--param` options that give these variants, in this order."""
    words = []
    for option in dict.fromkeys(one.option for one in variants):
        words += ["--path", option]
    values: dict[str, list[str]] = {}
    for name, value in dict.fromkeys(pair for one in variants for pair in one.params):
        values.setdefault(name, []).append(value)
    for name, own in values.items():
        words += ["--param", f"{name}={','.join(own)}"]
    return words
