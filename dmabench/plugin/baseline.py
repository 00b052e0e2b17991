"""What each module held when its import ended, which is what a worker gets by importing it."""

import site
import sys
import sysconfig
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum
from functools import partial
from importlib.machinery import ExtensionFileLoader, SourceFileLoader
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import pytest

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
)

_INSTALLED = (*site.getsitepackages(), site.getusersitepackages(), sysconfig.get_path("stdlib"))
_TEST_RUNNER = {"__main__", "_pytest", "pytest", "pluggy", "xdist", "execnet"}
# A worker has its own. The search path reaches it when it starts.
_OWN_IN_SYS = {"stdin", "stdout", "stderr", "argv", "path", "modules", "meta_path"}
# A library defines these, but what they hold is their user's.
_HOLDERS = (type, ModuleType, dict, list, tuple, partial, threading.local, ContextVar)
_MODULES_OF_HOLDERS = {"builtins", "types", "argparse", "collections"}
_BOOKKEEPING = {"__builtins__", "__spec__", "__loader__", "__annotations__", "__slotnames__"}


class ModuleOrigin(Enum):
    """Whose code a module is: the tests', the project's, or a library's."""

    TEST = 0  # a test file or a conftest.py
    PROJECT = 1
    LIBRARY = 2  # installed, or Python's own


@dataclass(frozen=True)
class Source:
    """A module's name, file and origin, with which another process can import it."""

    name: str
    file: str | None
    origin: ModuleOrigin

    @property
    def package(self) -> str:
        return self.name.partition(".")[0]


@dataclass(slots=True)
class Record:
    """An object that an import made, the way to it from its module, and what it held then."""

    subject: Any  # held, so that no other object takes its id
    source: Source
    steps: tuple[Step, ...]
    attributes: dict[str, Any] | None = None  # None where it was not looked into
    items: Any = None
    kind: type | None = None


class Baseline:
    """A snapshot of every module as its import left it, against which a test's changes show."""

    def __init__(self, test_globs: Sequence[str]) -> None:
        self._test_globs = [*test_globs, "conftest.py"]
        self._records: dict[int, Record] = {}
        self.modules: dict[int, Record] = {}  # by the id of their globals
        self._holders: defaultdict[str, list[Record]] = defaultdict(list)
        self._not_indexed: list[Record] = []
        self._module_count = 0
        self._hooks = pytest.MonkeyPatch()

    def start(self) -> None:
        """Records the modules that are loaded, and each further one as its import ends."""
        self.catch_up()
        rewriters = {type(one) for one in sys.meta_path if "AssertionRew" in type(one).__name__}
        loader: Any
        for loader in (SourceFileLoader, ExtensionFileLoader, *rewriters):
            self._hooks.setattr(loader, "exec_module", self._recording(loader.exec_module))

    def stop(self) -> None:
        self._hooks.undo()
        for table in (self._records, self.modules, self._holders, self._not_indexed):
            table.clear()

    def catch_up(self) -> None:
        """Records the modules that came by another loader."""
        if len(sys.modules) != self._module_count:
            self._module_count = len(sys.modules)
            for module in list(sys.modules.values()):
                is_new = is_a(module, ModuleType) and id(module) not in self._records
                if is_new and attributes(module).get("__spec__"):
                    self._record_module(module)

    def record_of(self, value: object) -> Record | None:
        return self._records.get(id(value))

    def source_of(self, definition: Any) -> Source | None:
        """Where a function or a class was written, whatever functools.wraps made it claim."""
        if type(definition) is FunctionType:
            record = self.modules.get(id(definition.__globals__))
        else:
            name = attributes(definition).get("__module__")
            module = sys.modules.get(name) if isinstance(name, str) else None
            record = self.record_of(definition) or self.record_of(module)
        return record.source if record else None

    def holders_of(self, name: str) -> list[Record]:
        """The records of all objects that had an attribute of this name."""
        while self._not_indexed:
            record = self._not_indexed.pop()
            if self.record_of(record.subject) is record:
                for key in record.attributes or ():
                    self._holders[key].append(record)
        return [one for one in self._holders.get(name, ()) if self.record_of(one.subject) is one]

    def is_from_a_test(self, value: Any) -> bool:
        """Whether it is a mock, or runs code that is written in a test file."""
        if type(value) in PLAIN:
            return False
        if is_mock(value):
            return True
        if type(value) in (MethodType, partial, staticmethod, classmethod, property):
            return any(map(self.is_from_a_test, attributes(value).values()))
        source = self.source_of(value if is_a(value, (FunctionType, type)) else type(value))
        return source is not None and source.origin is ModuleOrigin.TEST

    def _recording(self, execute: Callable[[Any, ModuleType], None]) -> Callable[..., None]:
        def exec_module(loader: object, module: ModuleType) -> None:
            __tracebackhide__ = True
            execute(loader, module)
            if is_a(module, ModuleType):
                self._record_module(module)

        # `warnings` passes over frames so named, so a module's warning still blames its importer.
        name = "<dmabench, around importlib._bootstrap>"
        exec_module.__code__ = exec_module.__code__.replace(co_filename=name)
        return exec_module

    def _record_module(self, module: ModuleType) -> None:
        namespace = attributes(module)
        # A module may claim another's __name__, as _collections_abc does.
        name = str(getattr(namespace.get("__spec__"), "name", namespace.get("__name__")))
        file = namespace.get("__file__")
        source = Source(name, file, self._origin(name, file))
        if source.package in _TEST_RUNNER:
            return
        root = self._records[id(module)] = self.modules[id(namespace)] = Record(module, source, ())
        waiting = deque([root])  # breadth first, so that an object gets its shortest address
        while waiting:
            parent = waiting.popleft()
            for step, value in self._look_into(parent):
                if id(value) not in self._records and not is_a(value, ModuleType):
                    record = self._records[id(value)] = Record(value, source, (*parent.steps, step))
                    if self._is_worth_a_look(record, parent):
                        waiting.append(record)

    def _origin(self, name: str, file: str | None) -> ModuleOrigin:
        if not isinstance(file, str) or name.partition(".")[0] == "dmabench":
            return ModuleOrigin.LIBRARY
        if any(map(PurePath(file).match, self._test_globs)):
            return ModuleOrigin.TEST
        return ModuleOrigin.LIBRARY if file.startswith(_INSTALLED) else ModuleOrigin.PROJECT

    def _is_worth_a_look(self, record: Record, parent: Record) -> bool:
        """Libraries are large, and every project that shares the environment pays for this."""
        if record.source.origin is ModuleOrigin.LIBRARY:
            return len(record.steps) == 1 and type(record.subject) is not FunctionType
        return not self.is_library_object(parent.subject) or callable(record.subject)

    def is_library_object(self, value: object) -> bool:
        """Whether it is a library's object, such as a logger, whose insides we leave alone."""
        if is_a(value, _HOLDERS):
            return False
        source = self.source_of(type(value))
        if source is None or type(value).__module__ in _MODULES_OF_HOLDERS:
            return False
        return source.origin is ModuleOrigin.LIBRARY

    def _is_a_patch(self, name: str, value: object) -> bool:
        """Whether `from module import name` met a changed value, as it will not in a worker."""
        if name.startswith("__"):
            return False
        return self.is_from_a_test(value) or any(
            attributes(one.subject).get(name, ABSENT) is value
            and not same(value, (one.attributes or {}).get(name))
            for one in self.holders_of(name)
            if not one.steps
        )

    def _look_into(self, record: Record) -> Iterator[tuple[Step, Any]]:
        """Notes what the object holds, and yields the parts that have an identity."""
        origin = record.source.origin
        record.attributes, record.items = dict(attributes(record.subject)), items(record.subject)
        record.kind = type(record.subject)
        self._not_indexed.append(record)
        for key, value in list(record.attributes.items()):
            if not is_watched(record, key):
                continue
            if origin is ModuleOrigin.PROJECT and not record.steps and self._is_a_patch(key, value):
                del record.attributes[key]  # so that it counts as changed
            elif type(value) not in PLAIN:
                yield (Part.ATTRIBUTE, key), value
        held = record.items
        if origin is ModuleOrigin.LIBRARY or not held or len(held) > MAX_SEARCHED_ITEMS:
            return
        if isinstance(held, dict):
            for position, (key, value) in enumerate(held.items()):
                if type(value) not in PLAIN:
                    yield (
                        (Part.ITEM, key) if type(key) in PLAIN else (Part.POSITION, position),
                        value,
                    )
        elif isinstance(held, list) and not is_a(record.subject, set):
            yield from (
                ((Part.ITEM, k), one) for k, one in enumerate(held) if type(one) not in PLAIN
            )


def is_watched(record: Record, key: str) -> bool:
    if key in _BOOKKEEPING:
        return False
    return bool(record.steps) or record.source.name != "sys" or key not in _OWN_IN_SYS


def is_mock(value: object) -> bool:
    mock = sys.modules.get("unittest.mock")
    return hasattr(mock, "NonCallableMock") and is_a(value, mock.NonCallableMock)  # type: ignore[union-attr]
