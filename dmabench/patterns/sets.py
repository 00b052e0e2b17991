"""The built-in sets of patterns, by the names that `--set` takes."""

from collections.abc import Callable, Sequence

from dmabench.errors import InputError
from dmabench.patterns.catalogue import catalogue, workloads
from dmabench.patterns.model import Pattern

ALL = "all"
SETS: dict[str, Callable[[], list[Pattern]]] = {"catalogue": catalogue, "workloads": workloads}
FOR_CHECKING = ("catalogue",)  # what `all` stands for; the others are for timing
NAMES = (*SETS, ALL)


def expanded(names: Sequence[str]) -> list[str]:
    """The sets that the names stand for, each once."""
    found: list[str] = []
    for name in names:
        if name not in NAMES:
            raise InputError(f"there is no set {name!r}; give one of {', '.join(NAMES)}")
        found += FOR_CHECKING if name == ALL else [name]
    return list(dict.fromkeys(found))


def patterns_of(names: Sequence[str]) -> list[Pattern]:
    return [pattern for name in expanded(names) for pattern in SETS[name]()]
