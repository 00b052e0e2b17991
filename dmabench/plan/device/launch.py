"""A planned kernel launch, and the tables that kernels/fused/walk.cuh reads."""

import struct
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from dmabench.plan.transfer import Transfer

THREADS = 256
IN_FLIGHT = 4
MAX_SHARED_BYTES = 48 << 10
SECTOR_BYTES, LINE_BYTES = 32, 128
_CACHED_BYTES = 16 << 20
_NARROW_AXES, _WIDE_AXES = 7, 34
_NARROW_LIMIT = (1 << 31) - (1 << 20)  # with room for the idle threads of the last block


@dataclass(frozen=True)
class KernelPlan:
    family: str
    summary: str
    source: str
    defines: Mapping[str, int]  # the kind: all that is compiled in
    blocks: int
    threads: int
    shared_bytes: int
    dst_origin: int
    src_origin: int
    fields: bytes  # the kernel's `Plan`
    table: bytes = b""  # to be placed on the device, and passed as the source

    def arguments(self, audit_address: int = 0) -> bytes:
        head = struct.pack("<qqQQ", self.dst_origin, self.src_origin, audit_address, self.blocks)
        return head + self.fields + bytes(-len(self.fields) % 8)


def needs_wide_indices(transfer: Transfer, items: int) -> bool:
    largest = max(items, transfer.dst_span_bytes, transfer.src_span_bytes)
    return largest > _NARROW_LIMIT or len(transfer.axes) >= _NARROW_AXES


def reciprocal(divisor: int, bits: int) -> tuple[int, int]:
    """The multiplier and shift that divide any number below 2**(bits - 1)."""
    shift = (divisor - 1).bit_length()
    return (((1 << shift) - divisor) << bits) // divisor + 1, shift


def walk_rows(axes: Sequence[Sequence[int]], bits: int) -> list[list[int]]:
    """For each of (length, stride, ...), innermost first: its steps and its reciprocal."""
    rows, spanned = [], [0] * len(axes[0][1:]) if axes else []
    for length, *strides in axes:
        steps = [(now - before) % (1 << bits) for now, before in zip(strides, spanned, strict=True)]
        rows.append([*steps, *reciprocal(length, bits)])
        spanned = [length * stride for stride in strides]
    return rows


class Fields:
    """The flat list of indices that a kernel's `Plan` begins with."""

    def __init__(self, wide: bool) -> None:
        self.wide = wide
        self._bits = 64 if wide else 32
        self._numbers: list[int] = []

    def add(self, *numbers: int) -> None:
        self._numbers += [number % (1 << self._bits) for number in numbers]

    def add_divisor(self, value: int) -> None:
        self.add(*reciprocal(value, self._bits))

    def add_modulus(self, value: int) -> None:
        self.add(value)
        self.add_divisor(value)

    def add_walk(
        self, axes: Sequence[Sequence[int]], sums: int, capacity: int | None = None
    ) -> None:
        capacity = capacity or (_WIDE_AXES if self.wide else _NARROW_AXES)
        if len(axes) > capacity:
            raise ValueError(f"{len(axes)} axes are more than a kernel takes")
        self.add(len(axes))
        for row in walk_rows(axes, self._bits):
            self.add(*row)
        self._numbers += [0] * ((capacity - len(axes)) * (sums + 2))

    def packed(self) -> bytes:
        return struct.pack(f"<{len(self._numbers)}{'Q' if self.wide else 'I'}", *self._numbers)


def wants_prefetch(transfer: Transfer) -> bool:
    """Whether chunks end inside sectors that no other completes, and more than L2 keeps."""
    has_gaps = transfer.dst_span_bytes > transfer.payload_bytes
    lines_bytes = min(
        transfer.dst_span_bytes, transfer.payload_bytes + transfer.chunks * LINE_BYTES
    )
    if not has_gaps or transfer.dst_on_host or lines_bytes <= _CACHED_BYTES:
        return False
    return transfer.dst_alignment(SECTOR_BYTES) < SECTOR_BYTES and (
        transfer.axes[-1].dst_stride > transfer.chunk_bytes
    )
