"""A pattern as an engine is likely to see it, with its axes dropped, sorted and merged."""

import math
from dataclasses import dataclass
from itertools import pairwise

from dmabench.patterns.model import Pattern, Side, is_indexed, sides


@dataclass(slots=True)
class SideLayout:
    """One side of a Layout."""

    pattern: Pattern
    side: Side
    run_bytes: int  # contiguous on both sides
    moving: list[int]  # the strides of the axes that are longer than 1, as they are written
    # The stride and length of each merged axis outside the contiguous run, innermost first.
    strided: list[tuple[int, int]]

    def steps(self) -> list[tuple[tuple[int, int], tuple[int, int]]]:
        """Each strided axis with the next one out, by the size of their strides. None is zero."""
        return list(pairwise(sorted((abs(step), length) for step, length in self.strided if step)))

    def order(self) -> list[int]:
        """The moving axes, from the innermost in memory."""
        backwards = reversed(range(len(self.moving)))
        return sorted(backwards, key=lambda axis: abs(self.moving[axis]) or math.inf)


class Layout:
    """A pattern without its axes of length 1, and with axes merged where both sides allow it."""

    __slots__ = ("dst", "pattern", "run_bytes", "sides", "src")

    def __init__(self, pattern: Pattern) -> None:
        self.pattern = pattern
        moving = [axis for axis, length in enumerate(pattern.shape) if length > 1]
        (_, self.run_bytes), *outer = _merged(pattern, moving)
        self.sides = [
            SideLayout(
                pattern,
                side,
                self.run_bytes,
                [side.strides[axis] for axis in moving],
                [(strides[number], length) for strides, length in outer],
            )
            for number, side in enumerate(sides(pattern).values())
        ]
        self.src = self.sides[0] if pattern.src else None
        self.dst = self.sides[-1]


def _merged(pattern: Pattern, moving: list[int]) -> list[tuple[list[int], int]]:
    """Each axis's strides and length, in the destination's order. The first is an axis of bytes."""
    both = sides(pattern).values()
    if is_indexed(pattern) and 0 in moving:  # that axis merges with no other, and comes last
        return [
            *_merged(pattern, moving[1:]),
            ([side.strides[0] for side in both], pattern.shape[0]),
        ]
    axes = [([1] * len(both), pattern.itemsize)]
    for axis in sorted(moving, key=lambda axis: abs(pattern.dst.strides[axis])):
        strides, (inner, length) = [side.strides[axis] for side in both], axes[-1]
        if strides == [stride * length for stride in inner]:
            axes[-1] = inner, length * pattern.shape[axis]
        else:
            axes.append((strides, pattern.shape[axis]))
    return axes
