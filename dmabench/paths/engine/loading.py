"""Loads the engine that `--path` names."""

import importlib
import importlib.util
import operator
import re
import sys
from functools import cache
from importlib.machinery import PathFinder
from pathlib import Path

from dmabench.errors import InputError, one_line
from dmabench.paths.engine.library import library_engine
from dmabench.paths.engine.python import has_steps, python_engine
from dmabench.paths.engine.steps import Engine

_LIBRARY_ENDING = re.compile(r"\.so(\.\d+)*$")


@cache
def load_engine(spec: str) -> Engine:
    """Loads `file.py:name`, `package.module:name` or `library.so:symbol`."""
    where, _, name = spec.rpartition(":")
    if _is_library(where):
        return _load_library(spec, where, name)
    try:
        module = _load_file(Path(where)) if where.endswith(".py") else _load_module(where)
        found = operator.attrgetter(name)(module)
        if callable(found) or has_steps(found):
            return python_engine(found)
    except (Exception, SystemExit) as error:
        raise InputError(f"--path {spec}: cannot load it: {one_line(error)}") from None
    raise InputError(f"--path {spec}: {name} is not a function, and has no run method")


def _is_library(where: str) -> bool:
    if "/" in where:
        return not where.endswith(".py")
    return bool(_LIBRARY_ENDING.search(where)) and not _is_module(where)


def _is_module(name: str) -> bool:
    """Whether `import name` would find it. Importing would take libmine.so for `libmine`."""
    top, *inner = name.split(".")
    _search_working_directory()
    found = importlib.util.find_spec(top) if top else None
    for part in inner:
        folders = found.submodule_search_locations if found else None
        found = PathFinder.find_spec(part, list(folders)) if folders else None
    return found is not None


def _load_library(spec: str, where: str, symbol: str) -> Engine:
    """A name with no folder is looked for here, and then where the system keeps libraries."""
    if "/" not in where and Path(where).exists():
        where = f"./{where}"
    try:
        return library_engine(where, symbol)
    except ValueError as error:
        raise InputError(f"--path {spec}: {error}") from None


def _search_working_directory() -> None:
    sys.path.append(str(Path.cwd()))


def _load_module(name: str) -> object:
    _search_working_directory()
    return importlib.import_module(name)


@cache
def _load_file(file: Path) -> object:
    sys.path.insert(0, str(file.resolve().parent))  # as for a script, so that it finds its siblings
    name = file.stem if file.stem not in sys.modules else f"engine_{len(sys.modules)}"
    spec = importlib.util.spec_from_file_location(name, file)
    assert spec and spec.loader
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module
