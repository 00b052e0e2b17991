"""Pickles what a test made by value, and what an import made by its place in its module.

So a module's locks and handles are never copied: the worker uses those of its own import.
"""

import ctypes
import functools
import io
import sys
from types import CellType, FunctionType
from typing import Any

import cloudpickle

from dmabench.errors import InputError, one_line
from dmabench.plugin import loading
from dmabench.plugin.baseline import Baseline, ModuleOrigin, is_mock
from dmabench.plugin.contents import attributes, is_a

_PICKLING_MODULES = ("dmabench.plugin", "cloudpickle")  # addresses are made of these
_CACHED_FUNCTION = type(functools.cache(len))
_FUNCTION_FIELDS = ("__defaults__", "__kwdefaults__", "__name__", "__qualname__", "__module__")
_CALL_HISTORY = {
    "_mock_called",
    "_mock_call_args",
    "_mock_call_count",
    "_mock_call_args_list",
    "_mock_mock_calls",
    "method_calls",
}


def dumps(value: object, baseline: Baseline) -> bytes:
    """Pickles a value. Equal states usually give equal bytes, which lets them share a worker."""
    _Pickler(stream := io.BytesIO(), baseline).dump(value)
    return stream.getvalue()


def require_picklable(value: object, what: str, baseline: Baseline) -> None:
    try:
        dumps(value, baseline)
    except Exception as error:  # an object's __reduce__ may raise anything
        raise InputError(
            f"{what} cannot be sent to the worker process that runs the engine "
            f"({one_line(error)}). Make that object at the top level of a module, or inside the "
            "engine, so that the worker makes its own"
        ) from None


class _Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    def __init__(self, stream: io.BytesIO, baseline: Baseline) -> None:
        super().__init__(stream)
        self._baseline = baseline

    def persistent_id(self, value: object) -> loading.Address | None:
        record = self._baseline.record_of(value)
        if record is None or type(value) is tuple:  # Python shares equal constants between modules
            return None
        source = record.source
        if source.name.startswith(_PICKLING_MODULES):
            return None
        file = None if source.origin is ModuleOrigin.LIBRARY else source.file
        return source.name, file, record.steps

    def reducer_override(self, value: Any) -> Any:
        if is_a(value, ctypes.CDLL):  # cloudpickle would send its handle, an address
            raise TypeError("cannot pickle a loaded library")
        if is_mock(value):
            return _reduce_mock(value)
        if type(value) is CellType:  # filled afterwards, since a closure may hold its own function
            return loading.cell, (), attributes(value), None, None, loading.set_attributes
        if type(value) is _CACHED_FUNCTION:
            return loading.cached, (value.__wrapped__, value.cache_parameters())
        if type(value) is FunctionType and not self._baseline.record_of(value):
            module = self._baseline.modules.get(id(value.__globals__))
            if module:
                return _reduce_function(value, module.subject)
            if _was_generated(value):  # cloudpickle would send its name, which is the original's
                return self._dynamic_function_reduce(value)
        reduced = super().reducer_override(value)
        if is_a(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # cloudpickle gives each class a random id, which would make each test's a new state.
            make, (*arguments, _, extra), *rest = reduced
            return make, (*arguments, None, extra), *rest
        return reduced


def _was_generated(function: FunctionType) -> bool:
    """Whether `exec` made it, as for `autospec` and for decorators that keep a signature."""
    module = sys.modules.get(function.__globals__.get("__name__", ""))
    return attributes(module) is not function.__globals__


def _reduce_function(function: FunctionType, module: object) -> tuple[Any, ...]:
    """It gets its module's globals in the worker, where cloudpickle would send a copy of them."""
    fields = {name: getattr(function, name) for name in _FUNCTION_FIELDS} | vars(function)
    arguments = function.__code__, module, function.__closure__
    return loading.function, arguments, fields, None, None, loading.set_attributes


def _reduce_mock(mock: Any) -> tuple[Any, ...]:
    kind = next(base for base in type(mock).__mro__[1:] if "Mock" in base.__name__)
    settings = {key: value for key, value in vars(mock).items() if key not in _CALL_HISTORY}
    # Each mock has a class of its own, which holds the magic methods and properties set on it.
    members = {
        key: value
        for key, value in attributes(type(mock)).items()
        if type(value).__name__ != "MagicProxy" and key not in ("__doc__", "__module__")
    }
    return kind, (), (settings, members), None, None, loading.configure_mock
