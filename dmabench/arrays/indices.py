"""The index arrays of `copy` and `fill`: which are allowed, and how each is read."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from dmabench.arrays import direct
from dmabench.arrays.views import DEVICE, DTYPE, HOST, LIBRARY, SHAPE, ArrayLayout, View, view_of
from dmabench.patterns.indices import LEFT_OUT
from dmabench.plan.transfer import ListFormat

_TYPE_NAMES = ("int32", "int64", "uint32", "uint64")


class IndexOutOfRange(ValueError, IndexError):
    """A ValueError, as for any bad argument of `copy`, and the IndexError that NumPy raises."""


def as_array(index: Any) -> Any:
    """The index as given, or as an array if it is a list or a range."""
    if not isinstance(index, list | range):
        return index
    return np.array(index) if index else np.zeros(0, np.int64)


def check_index(name: str, shape: tuple[int, ...], dtype: Any, array_rank: int) -> str:
    """Raises unless that can index an array of this rank. Gives NumPy's name for its dtype."""
    type_name = dtype.name if isinstance(dtype, np.dtype) else str(dtype).removeprefix("torch.")
    if type_name not in _TYPE_NAMES:
        raise TypeError(f"{name} has dtype {dtype}, but must hold 32 or 64-bit integers")
    if len(shape) != 1:
        raise ValueError(f"{name} has shape {tuple(shape)}, but must have one axis")
    if not array_rank:
        raise ValueError(f"{name} is for axis 0, but its array has no axes")
    return type_name


def check_aligned(offset_bytes: int, layout: ArrayLayout) -> None:
    """Checks an index's address or stride. A misaligned load would end all use of the GPU."""
    if offset_bytes % 4 and layout[DEVICE] != HOST and layout[DTYPE].itemsize >= 4:
        raise ValueError("an index on a device must be aligned to 4 bytes")


def check_entries(name: str, entries: NDArray[Any], limit: int, may_repeat: bool) -> None:
    """Raises for an index that is out of range, or that repeats where it may not."""
    if len(entries) and (int(entries.min()) < LEFT_OUT or int(entries.max()) >= limit):
        place = int(np.argmax((entries < LEFT_OUT) | (entries >= limit)))
        raise IndexOutOfRange(
            f"{name}[{place}] is {entries[place]}, but axis 0 has length {limit}; "
            "the only negative index is -1, which leaves its place out"
        )
    if not may_repeat:
        rising = np.sort(entries)
        if len(repeats := rising[1:][(rising[1:] == rising[:-1]) & (rising[1:] >= 0)]):
            first, second = np.flatnonzero(entries == repeats[0])[:2]
            raise ValueError(
                f"{name}[{second}] is {repeats[0]}, as is {name}[{first}]; "
                "a destination's indices may not repeat"
            )


class IndexArray(NamedTuple):
    """All about an index but its address and contents. `limit` is the indexed axis's length."""

    name: str  # the argument's
    view: View
    type_name: str
    limit: int

    @property
    def length(self) -> int:
        return self.view.shape[0]

    def format_in_place(self) -> ListFormat:
        """For a kernel that reads it where it lies. A single index is broadcast."""
        # The kernel reads unsigned numbers, and must not take a negative one for a large one.
        limit = min(self.limit, np.iinfo(self.type_name).max + 1)
        return ListFormat(limit, self.view.itemsize, self.view.strides[0] if self.length > 1 else 0)

    def format_when_read(self) -> ListFormat:
        """For what `read` gives."""
        return ListFormat(self.limit, pitch=8 if self.length > 1 else 0)

    def read(self, array: Any, stream: Any) -> NDArray[np.int64]:
        """A copy on the host, checked if it was there already. From a device, this waits."""
        dtype = self.view.dtype if isinstance(self.view.dtype, np.dtype) else self.type_name
        entries = np.empty(self.length, dtype)
        direct.copy(entries, array, stream)
        if self.view.device == HOST:
            check_entries(self.name, entries, self.limit, may_repeat=self.name == "src_index")
            return entries.astype(np.int64, copy=False)
        entries = entries.astype(np.int64, copy=False)
        return np.where((entries >= 0) & (entries < self.limit), entries, LEFT_OUT)


def index_array(
    name: str, layout: ArrayLayout | None, indexed: ArrayLayout, other: ArrayLayout
) -> IndexArray | None:
    """Checks an index for the array `indexed`, in a copy to or from `other`."""
    if layout is None:
        return None
    view = view_of(0, layout)
    type_name = check_index(name, view.shape, view.dtype, len(indexed[SHAPE]))
    check_aligned(view.strides[0], layout)
    for array in (indexed, other):
        if HOST not in (view.device, array[DEVICE]) and _place(array) != _place(layout):
            raise ValueError(f"{name} is on {_place(layout)}, but an array is on {_place(array)}")
    return IndexArray(name, view, type_name, indexed[SHAPE][0])


def _place(layout: ArrayLayout) -> str:
    return f"{layout[LIBRARY].backend} device {layout[DEVICE]}"
