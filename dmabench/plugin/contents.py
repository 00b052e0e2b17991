"""Reads and writes what one object holds. Reading runs none of the object's own code."""

import ctypes
import threading
import zlib
from collections import deque
from collections.abc import Mapping
from contextlib import suppress
from contextvars import ContextVar
from enum import Enum
from functools import partial
from operator import is_
from types import CellType, FunctionType, MemberDescriptorType, MethodType
from typing import Any

import numpy as np

PLAIN = frozenset({type(None), bool, int, float, complex, str, bytes})
MAX_SEARCHED_ITEMS = 10_000
_MAX_HASHED_BYTES = 4 << 20
_SAMPLED_ELEMENTS = 4096
_C_NUMBERS = [
    ctypes.c_bool,
    ctypes.c_float,
    ctypes.c_double,
    *(getattr(ctypes, f"c_{sign}int{bits}") for sign in ("", "u") for bits in (8, 16, 32, 64)),
]
_FIELDS: dict[type, tuple[str, ...]] = {
    FunctionType: ("__code__", "__defaults__", "__kwdefaults__", "__closure__"),
    MethodType: ("__func__", "__self__"),
    CellType: ("cell_contents",),
    partial: ("func", "args", "keywords"),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    property: ("fget", "fset"),
    **dict.fromkeys(_C_NUMBERS, ("value",)),
}


class Absent(Enum):
    """The value of a missing attribute or item. As an enum it is still itself when unpickled."""

    ABSENT = 0


class Part(Enum):
    """How a step leads from an object to something that it holds."""

    ATTRIBUTE = 0
    ITEM = 1
    POSITION = 2  # of a dictionary's value, where the key would mean nothing to another process
    WHOLE = 3  # all that a list, a set or an array holds


ABSENT = Absent.ABSENT
Step = tuple[Part, Any]


def is_a(value: object, kinds: type | tuple[type, ...]) -> bool:
    """Like isinstance, which would wake a lazy proxy by asking for its `__class__`."""
    return issubclass(type(value), kinds)


def same(one: object, other: object) -> bool:
    return one is other or (type(one) is type(other) and type(one) in PLAIN and one == other)


def attributes(holder: Any) -> Mapping[str, Any]:
    """An object's own attributes, without those that it inherits."""
    kind = type(holder)
    if issubclass(kind, type):
        return type.__dict__["__dict__"].__get__(holder)  # type: ignore[no-any-return]
    if issubclass(kind, threading.local):
        return threading.local.__getattribute__(holder, "__dict__")  # type: ignore[no-any-return]
    if kind is ContextVar:
        with suppress(LookupError):
            return {"value": holder.get()}
    found: dict[str, Any] = {}
    if kind.__dictoffset__:
        with suppress(Exception):  # a proxy may have put a property in its place
            if type(own := object.__getattribute__(holder, "__dict__")) is dict:
                found = own
    fields = _FIELDS.get(kind) or _slots(kind)
    if fields:
        found = dict(found)
        for name in fields:
            with suppress(AttributeError, ValueError):  # an empty slot or cell
                found[name] = object.__getattribute__(holder, name)
    return found


def _slots(kind: type) -> tuple[str, ...]:
    return tuple(
        name
        for base in kind.__mro__
        if "__slots__" in vars(base)
        for name, member in vars(base).items()
        if type(member) is MemberDescriptorType
    )


def items(holder: Any) -> dict[Any, Any] | list[Any] | bytes | None:
    """A shallow copy of a container's items, or a checksum of an array's."""
    if is_a(holder, dict):
        return dict(dict.items(holder))
    for kind in (list, tuple, set, deque):
        if is_a(holder, kind):
            return list(kind.__iter__(holder))
    if type(holder) in (bytearray, np.ndarray):
        array = np.asarray(holder)
        if array.nbytes > _MAX_HASHED_BYTES:
            array = array.flat[:: array.size // _SAMPLED_ELEMENTS + 1]
        return zlib.crc32(array.tobytes()).to_bytes(4)
    return None


def same_items(one: Any, other: Any) -> bool:
    """Whether two results of `items` are the same."""
    if isinstance(one, dict):
        return same_items([*one, *one.values()], [*other, *other.values()])
    if isinstance(one, list):
        return len(one) == len(other) and (all(map(is_, one, other)) or all(map(same, one, other)))
    return bool(one == other)


def read(holder: Any, step: Step) -> Any:
    part, key = step
    if part is Part.ATTRIBUTE:
        return type(holder) if key == "__class__" else attributes(holder).get(key, ABSENT)
    if part is Part.POSITION:
        return list(holder.values())[key]
    if part is Part.WHOLE:
        return holder.copy() if type(holder) in (bytearray, np.ndarray) else list(holder)
    return dict.get(holder, key, ABSENT) if is_a(holder, dict) else holder[key]


def write(holder: Any, step: Step, value: Any) -> None:
    """Sets or deletes what `step` leads to. It works in place, so all references see it."""
    part, key = step
    if part is Part.WHOLE:
        if is_a(holder, (set, deque)):
            holder.clear()
            (holder.update if is_a(holder, set) else holder.extend)(value)
        else:
            holder[... if is_a(holder, np.ndarray) else slice(None)] = value
    elif part is Part.ITEM:
        if value is ABSENT:
            holder.pop(key, None)
        else:
            holder[key] = value
    elif type(holder) is ContextVar:
        if value is not ABSENT:  # one cannot be unset, but its worker keeps to one state
            holder.set(value)
    else:
        # A base's own method gets past a frozen dataclass's refusal.
        base: Any = next(one for one in (type, threading.local, object) if is_a(holder, one))
        if value is not ABSENT:
            base.__setattr__(holder, key, value)
        elif key in attributes(holder):
            base.__delattr__(holder, key)
