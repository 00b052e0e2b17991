"""The worker's side: rebuilds the test's callable, and makes its changes around each call."""

import functools
import importlib
import importlib.util
import io
import operator
import os
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any, TypeVar

from dmabench.errors import InputError, one_line
from dmabench.paths.engine.loading import load_engine
from dmabench.paths.engine.python import has_steps, python_engine
from dmabench.paths.engine.steps import Engine
from dmabench.plugin.contents import ABSENT, Part, Step, read, write

Address = tuple[str, str | None, tuple[Step, ...]]  # a module's name and file, and the way from it
_Outcome = TypeVar("_Outcome")


class CannotRebuild(Exception):
    """The worker could not make what the test sent."""


@dataclass(frozen=True)
class Loader:
    """A pickled engine with the test's changes. Calling it in a worker gives the engine.

    It is a case's `engine_loader`. Equal loaders give the same objects, with whatever those have
    cached.
    """

    payload: bytes
    imports: tuple[tuple[str, str | None], ...]  # the engine's modules, each with its file
    serial: int  # tells a new instance from an equal one that an earlier test made

    def __call__(self) -> Engine:
        return _load(self)


@dataclass(frozen=True)
class Named:
    """An engine given by name. It is looked up at each call, so a test's patch of it applies."""

    module: object
    name: str

    def __call__(self, job: object) -> object:
        return self.look_up()(job)

    def look_up(self) -> Any:
        return operator.attrgetter(self.name)(self.module)


@functools.lru_cache(maxsize=8)
def _load(loader: Loader) -> Engine:
    try:
        given, edits, modules = _unpickle(loader)
        edits += [(sys.modules, (Part.ITEM, name), module) for name, module in modules.items()]
        changes = _Changes(edits)
        engine = changes.during(_engine_of, given)
    except InputError as error:
        raise CannotRebuild(error) from error
    except BaseException as error:  # a test file may exit or skip as it is imported
        raise CannotRebuild(one_line(error)) from error
    return replace(engine, caller=changes.during)


def _engine_of(given: object) -> Engine:
    if isinstance(given, str):
        return load_engine(given)
    if isinstance(given, Named) and has_steps(given.look_up()):
        return python_engine(given.look_up())
    return python_engine(given)


def _unpickle(loader: Loader) -> Any:
    """Unpickles the payload, and then restores the environment and working directory.

    Importing a test file runs its top level again, which must not undo what the test set.
    """
    variables, folder = dict(os.environ), Path.cwd()
    for name, file in loader.imports:
        with suppress(Exception):  # it may need a test file's top level; if not, it fails again
            _import(name, file)
    found = _Unpickler(io.BytesIO(loader.payload)).load()
    for name in os.environ.keys() - variables:
        del os.environ[name]
    os.environ.update(variables)
    os.chdir(folder)
    return found


class _Changes:
    """The test's changes. They hold only while the engine runs: the checker uses NumPy too."""

    def __init__(self, edits: list[tuple[Any, Step, Any]]) -> None:
        self._edits = edits

    def during(self, function: Callable[[Any], _Outcome], argument: object) -> _Outcome:
        self._swap()
        try:
            return function(argument)
        finally:
            self._swap()

    def _swap(self) -> None:
        other = [(holder, step, read(holder, step)) for holder, step, _ in self._edits]
        for edit in self._edits:
            write(*edit)
        self._edits = other


class _Unpickler(pickle.Unpickler):
    def persistent_load(self, address: Address) -> object:
        return _find(*address)


@functools.cache  # the engine may rebind the name later
def _find(name: str, file: str | None, steps: tuple[Step, ...]) -> object:
    found: object = _import(name, file)
    for step in steps:
        if (found := read(found, step)) is ABSENT:
            raise LookupError(f"a new import of {name} has no {step[1]}")
    return found


@functools.cache
def _import(name: str, file: str | None) -> ModuleType:
    """Imports a module by name, or by file: pytest also imports files that no name leads to."""
    if file is None or _is_found_by_name(name, file):
        return importlib.import_module(name)
    spec = importlib.util.spec_from_file_location(name, file)
    if not spec or not spec.loader:
        raise ImportError(f"{file} is no module")
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)  # two conftest.py files may share a name
    spec.loader.exec_module(module)
    return module


def _is_found_by_name(name: str, file: str) -> bool:
    with suppress(ImportError, ValueError, OSError):
        spec = importlib.util.find_spec(name)
        return bool(spec and spec.origin and Path(file).samefile(spec.origin))
    return False


# What the pickles call.


def function(code: CodeType, module: ModuleType, cells: tuple[CellType, ...] | None) -> object:
    return FunctionType(code, vars(module), closure=cells)


def cell() -> CellType:
    return CellType()


def cached(wrapped: Callable[..., object], parameters: dict[str, Any]) -> object:
    return functools.lru_cache(**parameters)(wrapped)


def set_attributes(holder: object, values: dict[str, object]) -> None:
    for name, value in values.items():
        setattr(holder, name, value)


def configure_mock(mock: object, state: tuple[dict[str, object], dict[str, object]]) -> None:
    settings, members = state
    vars(mock).update(settings)
    set_attributes(type(mock), members)
