"""Packs an engine for a worker, with the part of the test's state that it needs."""

import itertools
import operator
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import FunctionType, MethodType
from typing import Any

from dmabench.paths.engine.python import has_steps
from dmabench.plugin.authors import TOP_LEVEL, uses_from
from dmabench.plugin.baseline import Baseline, ModuleOrigin
from dmabench.plugin.choice import choose, files_of
from dmabench.plugin.loading import Loader, Named
from dmabench.plugin.pickling import dumps, require_picklable
from dmabench.plugin.reach import Reach

_SERIALS = itertools.count(1)
_RECENT: dict[int, tuple[object, int]] = {}  # by id; each is held, so that its id stays its own
_MAX_RECENT = 8


@dataclass(frozen=True)
class Parcel:
    """An engine packed for a worker, with the changes that the test has made to its state."""

    loader: Loader
    state: bytes  # the changes alone: parcels that differ in them may not share a worker
    changed: list[str]
    is_imported: bool  # whether an import made the engine, and not the test


def label_of(engine: Any) -> str:
    """The name by which results call an engine."""
    if isinstance(engine, str):
        return engine
    if isinstance(engine, partial):
        return f"partial({label_of(engine.func)})"
    named = engine if isinstance(engine, FunctionType | MethodType | type) else type(engine)
    return f"{named.__module__}:{getattr(named, '__qualname__', 'method')}"


def pack(engine: object, baseline: Baseline, test_names: Iterable[str]) -> Parcel:
    """Packs an engine. `test_names` are the names of the running test and its fixtures."""
    baseline.catch_up()
    label, tests = label_of(engine), files_of(baseline, ModuleOrigin.TEST)
    reach = Reach(baseline, uses_from(tests, frozenset({TOP_LEVEL})).writes)
    subject = engine.__self__ if isinstance(engine, MethodType) else engine
    is_imported = isinstance(engine, str) or baseline.record_of(subject) is not None
    if isinstance(engine, str):
        where, _, name = engine.rpartition(":")
        if (module := _imported(where, baseline)) and _has(module, name):
            engine = Named(module, name)
            reach.names.update(name.split("."))
        else:
            reach.is_blind = True
    require_picklable(engine, f"the engine {label}", baseline)
    reach.follow(engine)
    entry = label.rpartition(":")[2].rpartition(".")[2].rstrip(")")
    changes = choose(reach, baseline, test_names, entry)
    changes.sort(key=str)
    modules = dict(sorted(reach.replaced_modules.items()))
    for name, module in modules.items():
        require_picklable(module, f"the test's sys.modules[{name!r}]", baseline)
    edits = [(change.holder.subject, change.step, change.value) for change in changes]
    # An import ends after those that it starts, so the outermost come first.
    sources = (record.source for record in reversed(list(baseline.modules.values())))
    imports = tuple(
        (one.name, one.file)
        for one in sources
        if one.origin is ModuleOrigin.PROJECT and one in reach.sources
    )
    payload = dumps((engine, edits, modules), baseline)
    return Parcel(
        Loader(payload, imports, 0 if is_imported else _serial(subject)),
        dumps((edits, modules), baseline),
        [*map(str, changes), *(f"sys.modules[{name!r}]" for name in modules)],
        is_imported,
    )


def _serial(subject: object) -> int:
    """The same number for as long as the same object comes back."""
    held, serial = _RECENT.pop(id(subject), (subject, next(_SERIALS)))
    _RECENT[id(subject)] = held, serial
    if len(_RECENT) > _MAX_RECENT:
        del _RECENT[next(iter(_RECENT))]
    return serial


def _imported(where: str, baseline: Baseline) -> object:
    """The module of this file or name, if the test's process has imported it."""
    if not where.endswith(".py"):
        return sys.modules.get(where)
    file = Path(where).resolve()
    for record in reversed(list(baseline.modules.values())):
        known = record.source.file
        if known and known.endswith(file.name) and Path(known).resolve() == file:
            return record.subject
    return None


def _has(module: object, name: str) -> bool:
    try:
        found = operator.attrgetter(name)(module)
    except AttributeError:  # the worker reports it, in the words of --path
        return False
    return callable(found) or has_steps(found)
