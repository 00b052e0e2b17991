"""The structs of kernels/fused/walk.cuh, with which a kernel finds offsets without dividing."""

import ctypes
from collections.abc import Sequence
from functools import cache, lru_cache

from dmabench.c_struct import U32, U64, CStruct


def reciprocal(divisor: int, bits: int) -> tuple[int, int]:
    """The multiplier and shift that divide any number below 2**(bits - 1)."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << bits) // divisor + 1, shift


class Indices:
    """One width of a kernel's `Index`: the struct types that depend on it, and their builders.

    Negative numbers wrap around, as the kernel's unsigned arithmetic expects.
    """

    def __init__(self, index: type[ctypes.c_uint32 | ctypes.c_uint64], max_axes: int) -> None:
        class Divisor(CStruct):
            _fields_ = (("magic", index), ("shift", index))

        class Modulus(CStruct):
            _fields_ = (("value", index), ("divisor", Divisor))

        self.Index, self.Divisor, self.Modulus = index, Divisor, Modulus
        self.bits, self.max_axes = 8 * ctypes.sizeof(index), max_axes
        # Building a struct is slow, and most divisors recur from one plan to the next.
        self.divisor, self.modulus = lru_cache(4096)(self._divisor), lru_cache(4096)(self._modulus)

    def _divisor(self, value: int) -> CStruct:
        magic, shift = reciprocal(value, self.bits)
        return self.Divisor(magic=magic, shift=shift)

    def _modulus(self, value: int) -> CStruct:
        return self.Modulus(value=value, divisor=self.divisor(value))

    def fill_walk(self, walk: CStruct, axes: Sequence[Sequence[int]]) -> None:
        """Sets a `Walk` from axes given as (length, stride, ...), innermost first."""
        if len(axes) > len(walk.axes):
            raise ValueError(f"{len(axes)} axes are more than a kernel takes")
        walk.rank = len(axes)
        self.fill_axes(walk.axes, 0, axes)

    def fill_axes(
        self, table: "ctypes.Array[CStruct]", first: int, axes: Sequence[Sequence[int]]
    ) -> None:
        """Sets table[first:]. An axis's step is its stride, less the span of the one inside it."""
        inner: Sequence[int] = ()
        for k, axis in enumerate(axes, first):
            entry = table[k]
            entry.length, steps = self.divisor(axis[0]), entry.steps
            for s in range(1, len(axis)):
                steps[s - 1] = axis[s] - inner[0] * inner[s] if inner else axis[s]
            inner = axis


NARROW, WIDE = Indices(U32, max_axes=7), Indices(U64, max_axes=34)


@cache
def walk_type(indices: Indices, sums: int, capacity: int | None = None) -> type[CStruct]:
    """`Walk<SUMS, CAPACITY>`: a table of axes that turns a flat number into `sums` offsets."""

    class WalkAxis(CStruct):
        _fields_ = (("steps", indices.Index * sums), ("length", indices.Divisor))

    class Walk(CStruct):
        _fields_ = (("rank", indices.Index), ("axes", WalkAxis * (capacity or indices.max_axes)))

    return Walk
