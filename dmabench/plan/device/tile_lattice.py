"""A transfer as axes of equal elements, from which tiles are cut."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile

from dmabench.plan.device.elements import unit_axes
from dmabench.plan.transfer import Axis, Transfer
from dmabench.plan.tuning import Tuning


@dataclass(frozen=True)
class Lattice:
    """A transfer as axes of elements, innermost first, and the tuning to cut it by.

    A side's chain lists the axes that are contiguous there, each continuing the one before it.
    """

    element: int  # its size in bytes
    axes: tuple[Axis, ...]
    dst_origin: int
    src_origin: int
    dst_chain: tuple[int, ...]
    src_chain: tuple[int, ...]
    dst_on_host: bool
    tuning: Tuning = field(repr=False)
    folded: tuple[Axis, ...] = ()  # the axes that the first one stands for, if several

    @property
    def max_rounds(self) -> int:
        """The most rounds of loads. Wide elements need only one, and so save some registers."""
        return self.tuning.narrow_element_rounds if self.element <= 2 else 1


def lattice_of(transfer: Transfer, tuning: Tuning) -> Lattice | None:
    """The transfer's lattice, or None unless both sides are contiguous beyond the chunk."""
    element = transfer.dst_alignment()
    axes = unit_axes(transfer, element)
    dst_origin, src_origin = transfer.dst_origin, transfer.src_origin
    for k, axis in enumerate(axes):
        # A rotation reads its source runs backwards; writing the rows backwards is the same.
        if axis.src_stride == -transfer.chunk_bytes != -axis.dst_stride:
            dst_origin += (axis.length - 1) * axis.dst_stride
            src_origin += (axis.length - 1) * axis.src_stride
            axes[k] = Axis(axis.length, -axis.dst_stride, -axis.src_stride)
    dst_chain = _chain(axes, [axis.dst_stride for axis in axes], element)
    src_chain = _chain(axes, [axis.src_stride for axis in axes], element)
    in_chunk = int(transfer.chunk_bytes > element)
    if min(len(dst_chain), len(src_chain)) <= in_chunk:
        return None
    return Lattice(
        element,
        tuple(axes),
        dst_origin,
        src_origin,
        dst_chain,
        src_chain,
        transfer.dst_on_host,
        tuning,
    )


def _chain(axes: Sequence[Axis], strides: list[int], run_bytes: int) -> tuple[int, ...]:
    chain = []
    while run_bytes in strides:
        chain.append(strides.index(run_bytes))
        run_bytes *= axes[chain[-1]].length
    return tuple(chain)


def foldings(lattice: Lattice) -> Iterator[Lattice]:
    """The lattice with its first 2, 3, ... axes merged, so that a run can end at any element."""
    for count in range(2, len(lattice.dst_chain) + 1):
        folded = lattice.axes[:count]
        if (
            lattice.src_chain[0] < count
            or folded[-1].dst_stride >= lattice.tuning.fold_below_axis_bytes
        ):
            return
        first = Axis(math.prod(axis.length for axis in folded), lattice.element, 0)
        src_chain = takewhile(range(count, len(lattice.axes)).__contains__, lattice.src_chain)
        yield replace(
            lattice,
            axes=(first, *lattice.axes[count:]),
            dst_chain=lattice.dst_chain[: 1 - count],
            src_chain=tuple(k + 1 - count for k in src_chain),
            folded=folded,
        )
