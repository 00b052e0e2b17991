"""An array's address and layout, in one form for every library."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

HOST = -1


class NeedsPyTorch(TypeError):
    """A tensor is more than its bytes, so only PyTorch can read or write it."""


@dataclass(frozen=True, eq=False)
class Library:
    """What `copy` must know of the library that an array belongs to."""

    backend: str  # of its arrays on a GPU
    current_stream: Callable[[int], int]  # the handle, for a device's number
    has_byte_strides: bool = True  # otherwise they count elements
    note_writes: Callable[[Sequence[Any]], object] | None = None  # tells it of changed arrays


class View(NamedTuple):
    """Where an array's elements lie, in the same form for every library. `device` may be HOST."""

    address: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in bytes
    dtype: Any
    device: int

    @property
    def itemsize(self) -> int:
        return int(self.dtype.itemsize)


# All of an array but its address, as a plain tuple: that is the quickest to make and to hash.
ArrayLayout = tuple[Any, ...]
SHAPE, STRIDES, DTYPE, DEVICE, WRITABLE, LIBRARY = range(6)  # the places in an ArrayLayout
Reader = Callable[[Any], tuple[int, ArrayLayout]]
# Reads many arrays in one call: their addresses, and their layouts. None if it cannot.
ListReader = Callable[[list[Any]], tuple[tuple[int, ...], tuple[ArrayLayout, ...]] | None]


def view_of(address: int, layout: ArrayLayout) -> View:
    shape, strides, dtype, device, _, library = layout
    if not library.has_byte_strides:
        itemsize = dtype.itemsize
        strides = tuple([stride * itemsize for stride in strides])
    return View(address, tuple(shape), strides, dtype, device)


def default_stream(device: int) -> int:
    """The current stream of a library that has none of its own."""
    return 0


def stream_handle(stream: Any) -> int:
    if isinstance(stream, int):
        return stream
    for name in ("cuda_stream", "ptr"):
        if hasattr(stream, name):
            return int(getattr(stream, name))
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    raise TypeError(f"{type(stream).__name__} is not a GPU stream, nor its handle as an integer")
