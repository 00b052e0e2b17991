"""Finds what an engine can read, and how that differs from the baseline.

It goes by name: an attribute of a module or a class counts if any code reached so far names it.
"""

import builtins
import dis
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from types import CodeType, FunctionType, ModuleType
from typing import Any

from dmabench.plugin.baseline import Baseline, ModuleOrigin, Record, Source, is_watched
from dmabench.plugin.contents import (
    ABSENT,
    MAX_SEARCHED_ITEMS,
    PLAIN,
    Part,
    Step,
    attributes,
    is_a,
    items,
    same,
    same_items,
)

# Installed packages that a test uses without their being the engine under test.
_TOOLS = {"numpy", "cupy", "torch", "triton", "numba", "jax", "cuda", "dmabench"}
_IMPORTERS = {"import_module", "__import__", "resolve_name"}


@dataclass(frozen=True)
class StateChange:
    """An attribute or item whose value is no longer the one that the import gave it."""

    holder: Record
    step: Step
    value: Any
    in_library: bool = False

    @property
    def names(self) -> list[str]:
        """The attribute names on the way from the module to the value, in that order."""
        return [key for part, key in (*self.holder.steps, self.step) if part is Part.ATTRIBUTE]

    def __str__(self) -> str:
        words = [self.holder.source.name]
        for part, key in (*self.holder.steps, self.step):
            if part is not Part.WHOLE:
                words.append(f".{key}" if part is Part.ATTRIBUTE else f"[{key!r}]")
        return "".join(words)


class Reach:
    """A search through all that an engine can read, which collects the changes that it meets."""

    def __init__(self, baseline: Baseline, set_by_test_files: set[str]) -> None:
        """`set_by_test_files` names what importing a test file sets. Those count as changed."""
        self._set_by_test_files = set_by_test_files
        self.names: set[str] = set()
        self.sources: set[Source] = set()
        self.changes: dict[tuple[int, Step], StateChange] = {}
        self.replaced_modules: dict[str, object] = {}  # in sys.modules
        self.is_blind = False  # the engine runs code that this process has not imported
        self._baseline = baseline
        self._engine_packages: set[str] = set()  # installed, but treated as the project's
        self._seen: dict[int, object] = {}
        self._waiting: list[object] = [builtins]
        self._namespaces: list[tuple[object, set[str]]] = []  # each with the names looked up there

    def follow(self, engine: object) -> None:
        self._add([engine], by_a_test=True)
        self._explore()
        self._add_companions()

    def look_up(self, names: Iterable[str]) -> None:
        """Also looks under these names, anywhere in the packages that were reached.

        That finds a patch deep inside a library, and one that the engine reads with getattr.
        """
        packages = {source.package for source in self.sources} - sys.stdlib_module_names
        for name in sorted(names):
            for record in self._holders_and_heirs(name):
                source = record.source
                is_near = self.is_blind or source.package in packages
                if is_near and source.origin is not ModuleOrigin.TEST:
                    value = self._compare(record, name, attributes(record.subject))
                    if not is_a(value, (FunctionType, type, ModuleType)):
                        self._add([value])
        self._explore()

    def _holders_and_heirs(self, name: str) -> Iterator[Record]:
        """What had this attribute, and its subclasses, where a patch may land instead."""
        waiting = self._baseline.holders_of(name)
        while waiting:
            yield (record := waiting.pop())
            if is_a(record.subject, type) and record.subject is not object:
                heirs = map(self._baseline.record_of, type.__subclasses__(record.subject))
                waiting += [one for one in heirs if one and one.attributes is not None]

    def _add_companions(self) -> None:
        """Adds the rest of each package and what it imports, whose top level may set it up."""
        modules = [
            record
            for record in list(self._baseline.modules.values())
            if record.source.origin is not ModuleOrigin.TEST and not self.is_library(record.source)
        ]
        packages = {one.package for one in self.sources if one.origin is not ModuleOrigin.TEST}
        while found := [record for record in modules if record.source.package in packages]:
            modules = [record for record in modules if record.source.package not in packages]
            for record in found:
                self.sources.add(record.source)
                for value in (record.attributes or {}).values():
                    if type(value) is ModuleType and (imported := self._baseline.record_of(value)):
                        packages.add(imported.source.package)

    def is_library(self, source: Source) -> bool:
        return source.origin is ModuleOrigin.LIBRARY and source.package not in self._engine_packages

    def _add(self, values: Iterable[object], by_a_test: bool = False) -> None:
        values = [value for value in values if type(value) not in PLAIN]
        self._waiting += values
        if by_a_test:
            for record in filter(None, map(self._baseline.record_of, values)):
                package = record.source.package
                if package not in _TOOLS and package not in sys.stdlib_module_names:
                    self._engine_packages.add(package)

    def _explore(self) -> None:
        while self._waiting:
            while self._waiting:
                if id(value := self._waiting.pop()) not in self._seen:
                    self._seen[id(value)] = value
                    self._visit(value)
            for namespace, done in self._namespaces:
                self._visit_names(namespace, done)

    def _visit(self, value: Any) -> None:
        record = self._baseline.record_of(value)
        if record:
            self.sources.add(record.source)
        if is_a(value, (ModuleType, type)):
            self._namespaces.append((value, set()))
            self._add([*value.__mro__, type(value)] if is_a(value, type) else [])
            return
        if type(value) is FunctionType:
            self._visit_code(value)
        now, held = attributes(value), items(value)
        if record and record.attributes is not None:
            if type(value) is not record.kind:
                self._note(record, (Part.ATTRIBUTE, "__class__"), type(value))
            for key in sorted(now.keys() | record.attributes.keys()):
                self._compare(record, key, now)
            if not same_items(record.items, held):
                self._compare_items(record, held)
        parts = list(now.values())
        if self._is_opaque(value):  # but it may wrap the engine, or hold what the test gave it
            parts = [one for one in parts if callable(one) or not (record or self._is_opaque(one))]
        is_library = record is not None and self.is_library(record.source)
        if isinstance(held, dict | list) and len(held) <= MAX_SEARCHED_ITEMS and not is_library:
            parts += held.values() if isinstance(held, dict) else held
        self._add([type(value)])
        self._add(parts, by_a_test=record is None and not self._namespaces_have_been_read())

    def _namespaces_have_been_read(self) -> bool:
        """Whether the search has gone beyond the callable that the test gave."""
        return any(done for _, done in self._namespaces)

    def _is_opaque(self, value: object) -> bool:
        return self._baseline.is_library_object(value) and not self._is_the_engines(type(value))

    def _is_the_engines(self, definition: object) -> bool:
        source = self._baseline.source_of(definition)
        return source is not None and not self.is_library(source)

    def _visit_code(self, function: FunctionType) -> None:
        module = self._baseline.modules.get(id(function.__globals__))
        if module and self.is_library(module.source):
            self.sources.add(module.source)
            return
        names, imports = _uses(function.__code__)
        self.names |= names
        if module:
            self._add([module.subject])
        else:
            self._add(function.__globals__.get(name) for name in sorted(names))
        if names & _IMPORTERS:
            self.is_blind = True
        for level, name, members in imports:
            if level:
                package = function.__globals__.get("__package__") or ""
                name = f"{package.rsplit('.', level - 1)[0]}.{name}".rstrip(".")
            self._visit_import(name, members)

    def _visit_import(self, name: str, members: tuple[str, ...]) -> None:
        top = name.partition(".")[0]
        for one in (top, name, *(f"{name}.{member}" for member in members)):
            module = sys.modules.get(one, ABSENT)
            if module is ABSENT or top in ("pytest", "_pytest"):
                continue
            record = self._baseline.record_of(module)
            if not record or (record.source.name != one and not self.is_library(record.source)):
                self.replaced_modules[one] = module
            self._add([module])
        if name not in sys.modules:
            is_foreign = top in _TOOLS or top in sys.stdlib_module_names
            self.is_blind |= not is_foreign and bool(
                top in sys.modules or PathFinder.find_spec(top)
            )
        elif sys.modules[name] is not None:
            self.is_blind |= any(one not in attributes(sys.modules[name]) for one in members)

    def _visit_names(self, namespace: object, done: set[str]) -> None:
        record, now = self._baseline.record_of(namespace), attributes(namespace)
        names = self.names - done
        if not done and is_a(namespace, type) and self._is_the_engines(namespace):
            names |= {key for key in now if key.startswith("__")}  # Python calls these unnamed
        done |= names
        before = record.attributes if record else None
        for key in sorted(key for key in names if key in now or key in (before or ())):
            if record is None or before is None:
                self._add([now[key]])
            elif is_watched(record, key):
                is_test = record.source.origin is ModuleOrigin.TEST
                self._add([self._compare(record, key, now)], by_a_test=is_test)

    def _compare(self, record: Record, key: str, now: Any) -> object:
        """Notes a change of one attribute, and returns its present value."""
        assert record.attributes is not None
        value, before = now.get(key, ABSENT), record.attributes.get(key, ABSENT)
        is_set_again = key in self._set_by_test_files and key in now and type(value) in PLAIN
        if (is_set_again or not same(value, before)) and is_watched(record, key):
            self._note(record, (Part.ATTRIBUTE, key), value)
        return value

    def _compare_items(self, record: Record, now: Any) -> None:
        if not isinstance(now, dict):
            whole = now if isinstance(now, list) else record.subject.copy()
            self._note(record, (Part.WHOLE, None), whole)
            return
        for key in record.items | now:
            if not same(value := now.get(key, ABSENT), record.items.get(key, ABSENT)):
                self._note(record, (Part.ITEM, key), value)

    def _note(self, record: Record, step: Step, value: object) -> None:
        holder = record.subject
        is_inside_opaque = step[0] is Part.ATTRIBUTE and self._is_opaque(holder)
        in_library = is_inside_opaque or self.is_library(record.source)
        self.changes[id(holder), step] = StateChange(record, step, value, in_library)
        if not in_library or self._baseline.is_from_a_test(value):
            self._add([value])


@cache
def _uses(code: CodeType) -> tuple[frozenset[str], list[tuple[int, str, tuple[str, ...]]]]:
    """The names in a function and those inside it; and each import's level, module and members."""
    names, imports = set(code.co_names), []
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            inner_names, inner_imports = _uses(constant)
            names |= inner_names
            imports += inner_imports
        elif isinstance(constant, str) and constant.isidentifier():
            names.add(constant)  # for getattr
    operations = [one for one in dis.get_instructions(code) if one.opname != "EXTENDED_ARG"]
    for k, operation in enumerate(operations):
        if operation.opname == "IMPORT_NAME":
            level, members = operations[k - 2].argval, operations[k - 1].argval
            imports.append((level, operation.argval, members or ()))
    return frozenset(names), imports
