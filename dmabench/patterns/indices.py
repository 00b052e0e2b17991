"""Index lists: where each place on axis 0 of a pattern lies, on one side."""

import reprlib
import zlib
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from dmabench.errors import InputError

LEFT_OUT = -1  # the index of a place that does not move
MAX_LIST_LENGTH = 1 << 24
INDEX_LIMIT = 1 << 50  # every index is under it

_ROUNDS = 4
_BATCH = 1 << 15  # numbers shuffled at once, so that they stay in the CPU's cache
_WORD_MASK = (1 << 64) - 1


class Seeded(NamedTuple):
    """What a file has in place of a list: it stands for distinct pseudo-random indices."""

    seed: int
    below: int


class Indices(Sequence[int]):
    """An index list that cannot change. `array` has its entries, and `seeded` its recipe if any."""

    def __init__(self, entries: ArrayLike) -> None:
        self.array = _checked_array(entries)
        self.array.flags.writeable = False
        self.seeded: Seeded | None = None

    @classmethod
    def from_seed(cls, seed: int, below: int, length: int) -> "Indices":
        """Distinct indices under `below`. A shorter list is the start of a longer one."""
        check_length(length)
        if not 0 <= seed < 1 << 63:
            raise InputError(f"indices.seed: must be from 0 to 2^63 - 1, not {reprlib.repr(seed)}")
        if below > INDEX_LIMIT:
            raise InputError("indices.below: is past the limit of 2^50")
        if below < length:
            raise InputError(
                f"indices.below: must be at least {length}, the length of axis 0, "
                f"since the indices are distinct; not {reprlib.repr(below)}"
            )
        indices = cls(_drawn(seed, below, length))
        indices.seeded = Seeded(seed, below)
        return indices

    def first(self, length: int) -> "Indices":
        """The start of the list, or all of it. It shares the memory, and keeps the recipe."""
        start = Indices([])
        start.array, start.seeded = self.array[:length], self.seeded
        return start

    @cached_property
    def leaves_out(self) -> bool:
        """Whether it has a -1."""
        return bool(self.array.min(initial=0) == LEFT_OUT)

    @cached_property
    def in_use(self) -> range:
        """From the lowest index to the highest, leaving out -1."""
        used = self.array[self.array != LEFT_OUT] if self.leaves_out else self.array
        return range(int(used.min()), int(used.max()) + 1) if len(used) else range(0)

    @cached_property
    def first_repeat(self) -> tuple[int, int] | None:
        """The first two places of the lowest index that occurs twice, -1 aside."""
        if self.seeded:
            return None
        ordered = np.sort(self.array)
        repeated = ordered[1:][(ordered[1:] == ordered[:-1]) & (ordered[1:] != LEFT_OUT)]
        if not len(repeated):
            return None
        first, second = np.flatnonzero(self.array == repeated[0])[:2].tolist()
        return first, second

    @cached_property
    def _checksum(self) -> int:
        return zlib.crc32(self.array.data)

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, place: int) -> int: ...
    @overload
    def __getitem__(self, place: slice) -> list[int]: ...
    def __getitem__(self, place: int | slice) -> Any:
        return self.array[place].tolist()

    def __iter__(self) -> Iterator[int]:
        return iter(self[:])

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.array, dtype, copy=copy)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Indices) and np.array_equal(self.array, other.array)

    def __hash__(self) -> int:
        return self._checksum

    def __repr__(self) -> str:
        return f"Indices({reprlib.repr(self[:7])})"

    def __reduce__(self) -> tuple[Any, ...]:
        if self.seeded:
            return Indices.from_seed, (*self.seeded, len(self))
        return Indices, (self.array,)


def check_length(length: int) -> None:
    if length > MAX_LIST_LENGTH:
        raise InputError(f"indices: has {length:,} entries, and the limit is {MAX_LIST_LENGTH:,}")


def is_integer(number: object) -> bool:
    return isinstance(number, int | np.integer) and not isinstance(number, bool)


def _checked_array(entries: Any) -> NDArray[np.int64]:
    if hasattr(entries, "__array__"):
        entries = np.asarray(entries)
        if entries.ndim != 1:
            raise InputError(f"indices: must have one axis, not {entries.ndim}")
    elif not isinstance(entries, Sequence) or isinstance(entries, str):
        raise InputError(f"indices: must be a list of whole numbers, not {reprlib.repr(entries)}")
    check_length(len(entries))
    if not (isinstance(entries, np.ndarray) and entries.dtype.kind in "iu"):
        if set(map(type, entries)) != {int}:
            for place, entry in enumerate(entries):
                if not is_integer(entry):
                    wrong = reprlib.repr(entry)
                    raise InputError(f"indices[{place}]: must be a whole number, not {wrong}")
        entries = np.array(entries, object)  # some may not fit in 64 bits
    if len(entries) and (entries.min() < LEFT_OUT or entries.max() >= INDEX_LIMIT):
        place = int(np.argmax((entries < LEFT_OUT) | (entries >= INDEX_LIMIT)))
        if entries[place] > 0:
            raise InputError(f"indices[{place}]: is past the limit of 2^50 - 1")
        raise InputError(
            f"indices[{place}]: is {reprlib.repr(int(entries[place]))}; "
            "the only negative index is -1, which leaves its place out"
        )
    return np.array(entries, np.int64)


def _drawn(seed: int, below: int, length: int) -> NDArray[np.uint64]:
    """The first numbers under `below` in a shuffle of all those that have as many bits.

    Users' files depend on every step here, so none may ever change. Adding, multiplying by an odd
    number and folding the high half into the low can each be undone, so no number comes twice.
    """
    bits = max((below - 1).bit_length(), 1)
    keys = [_splitmix(seed, number) for number in range(2 * _ROUNDS)]
    kept, count, start = [np.empty(0, np.uint64)], 0, 0
    while count < length:
        numbers = np.arange(start, min(start + _BATCH, 1 << bits), dtype=np.uint64)
        for addend, factor in zip(keys[::2], keys[1::2], strict=True):
            numbers += addend
            numbers *= factor | 1
            numbers &= (1 << bits) - 1
            numbers ^= numbers >> (bits + 1) // 2
        kept.append(numbers[numbers < below][: length - count])
        count, start = count + len(kept[-1]), start + _BATCH
    return np.concatenate(kept)


def _splitmix(seed: int, number: int) -> int:
    """That output of the generator SplitMix64, counted from 0."""
    word = (seed + (number + 1) * 0x9E3779B97F4A7C15) & _WORD_MASK
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & _WORD_MASK
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _WORD_MASK
    return word ^ word >> 31
