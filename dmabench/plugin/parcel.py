"""Chooses what of the test's state goes to a worker with an engine, and packs it."""

import itertools
import operator
import sys
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CellType, FunctionType, MethodType
from typing import Any

from dmabench.errors import InputError, one_line
from dmabench.plugin.authors import TOP_LEVEL, uses_from
from dmabench.plugin.baseline import Baseline, Origin, Source
from dmabench.plugin.contents import Part
from dmabench.plugin.loading import Loader, Named
from dmabench.plugin.pickling import dumps
from dmabench.plugin.reach import Change, Reach

_SETUPS = {TOP_LEVEL, "setup_module", "setup_class", "setup_method", "setup_function"}
_SERIALS = itertools.count(1)
_RECENT: dict[int, tuple[object, int]] = {}  # by id; each is held, so that its id stays its own
_MAX_RECENT = 8


@dataclass(frozen=True)
class Parcel:
    loader: Loader
    state: bytes  # the changes alone: parcels that differ in them may not share a worker
    changed: list[str]
    is_imported: bool  # the engine is one that an import makes, not the test


def label_of(engine: Any) -> str:
    """What results call it."""
    if isinstance(engine, str):
        return engine
    if isinstance(engine, partial):
        return f"partial({label_of(engine.func)})"
    named = engine if isinstance(engine, FunctionType | MethodType | type) else type(engine)
    return f"{named.__module__}:{getattr(named, '__qualname__', 'method')}"


def pack(engine: object, baseline: Baseline, test_names: Iterable[str]) -> Parcel:
    """`test_names` are those of the running test and its fixtures."""
    baseline.catch_up()
    label, tests = label_of(engine), _files(baseline, Origin.TEST)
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
    _require(engine, f"the engine {label}", baseline)
    reach.follow(engine)
    changes = _choose(reach, baseline, frozenset(test_names) | _SETUPS, label)
    changes.sort(key=str)
    modules = dict(sorted(reach.replaced_modules.items()))
    for name, module in modules.items():
        _require(module, f"the test's sys.modules[{name!r}]", baseline)
    edits = [(change.holder.subject, change.step, change.value) for change in changes]
    # An import ends after those that it starts, so the outermost come first.
    sources = (record.source for record in reversed(list(baseline.modules.values())))
    imports = tuple(
        (one.name, one.file)
        for one in sources
        if one.origin is Origin.PROJECT and one in reach.sources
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
        return callable(operator.attrgetter(name)(module))
    except AttributeError:  # the worker reports it, in the words of --path
        return False


def _choose(
    reach: Reach, baseline: Baseline, test_names: frozenset[str], label: str
) -> list[Change]:
    """The changes to send. One that is needed but cannot be pickled is an error."""
    tests, project = _files(baseline, Origin.TEST), _files(baseline, Origin.PROJECT)
    reached = _python_files(one for one in reach.sources if not reach.is_library(one))
    entry = frozenset({label.rpartition(":")[2].rpartition(".")[2].rstrip(")")})
    engine_roots = frozenset(reach.names | entry | {TOP_LEVEL, "__call__"})

    this_test = uses_from(tests, test_names, but=entry)
    any_test = uses_from(tests, None)
    # With the project's functions that tests call, such as setters.
    callers = frozenset(uses_from(tests, None, but=entry).mentions)
    indirect = uses_from(tests | project | reached, callers, but=entry)
    touched = callers | indirect.mentions | any_test.quoted
    patched, ever_patched = this_test.targets, any_test.targets

    read_by_engine = set(reach.changes)
    reach.look_up(ever_patched | indirect.writes)
    if not reach.changes:
        return []
    not_tests = frozenset(reached - tests)
    engine_writes = uses_from(not_tests, engine_roots).writes
    engine_writes = engine_writes | uses_from(reached, engine_roots - {TOP_LEVEL}).writes

    chosen, caches = [], []
    for key, change in reach.changes.items():
        name, is_test = change.names[-1], change.holder.source.origin is Origin.TEST
        is_inside = change.step[0] is not Part.ATTRIBUTE or type(change.holder.subject) is CellType
        if name in patched or (not is_test and baseline.is_from_a_test(change.value)):
            is_needed = True
        elif change.in_library and name not in ever_patched:
            continue
        elif change.in_library:
            is_needed = False
        elif name in engine_writes or (is_inside and touched.isdisjoint(change.names)):
            caches.append(change)
            continue
        else:
            is_needed = key in read_by_engine
        if is_needed:
            _require((change.step, change.value), f"the test's change to {change}", baseline)
        if is_needed or _can_send([change], baseline):
            chosen.append(change)
    # All or none: a flag that says "loaded" is wrong without the handle that it speaks of.
    if any(touched.intersection(one.names) for one in caches) and _can_send(caches, baseline):
        chosen += caches
    return chosen


def _files(baseline: Baseline, origin: Origin) -> frozenset[str]:
    sources = (record.source for record in list(baseline.modules.values()))
    return _python_files(one for one in sources if one.origin is origin)


def _python_files(sources: Iterable[Source]) -> frozenset[str]:
    return frozenset(one.file for one in sources if one.file and one.file.endswith(".py"))


def _can_send(changes: list[Change], baseline: Baseline) -> bool:
    try:
        dumps([(change.step, change.value) for change in changes], baseline)
    except Exception:  # an object's __reduce__ may raise anything
        return False
    return True


def _require(value: object, what: str, baseline: Baseline) -> None:
    try:
        dumps(value, baseline)
    except Exception as error:
        raise InputError(
            f"{what} cannot be sent to the worker process that runs the engine "
            f"({one_line(error)}). Make that object at the top level of a module, or inside the "
            "engine, so that the worker makes its own"
        ) from None
