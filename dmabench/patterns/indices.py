"""Index lists: where each place on axis 0 of a pattern lies, on one side."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

LEFT_OUT = -1  # the index of a place that does not move


class Seeded(NamedTuple):
    """What a file has in place of a list: it stands for distinct pseudo-random indices."""

    seed: int
    below: int


class Indices(Sequence[int]):
    """An index list that cannot change. `array` has its entries, and `seeded` its recipe if any."""

    def __init__(self, entries: ArrayLike, seeded: Seeded | None = None) -> None:
        self.array: NDArray[np.int64] = np.array(entries, np.int64)
        self.array.flags.writeable = False
        self.seeded = seeded

    @cached_property
    def in_use(self) -> range:
        """From the lowest index to the highest, leaving out -1."""
        used = self.array[self.array != LEFT_OUT]
        return range(int(used.min()), int(used.max()) + 1) if len(used) else range(0)

    def __len__(self) -> int:
        return len(self.array)

    @overload
    def __getitem__(self, place: int) -> int: ...
    @overload
    def __getitem__(self, place: slice) -> list[int]: ...
    def __getitem__(self, place: int | slice) -> Any:
        return self.array[place].tolist()

    def __iter__(self) -> Iterator[int]:
        return iter(self.array.tolist())

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Indices) and np.array_equal(self.array, other.array)

    def __hash__(self) -> int:
        return hash((len(self), self.in_use))
