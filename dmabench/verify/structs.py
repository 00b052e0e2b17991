"""The structs of kernels/check, as Python packs and unpacks them. The headers explain each."""

from functools import cache

from dmabench.c_struct import I64, U32, U64, CStruct, Pointer
from dmabench.patterns.model import MAX_RANK

FAR_AWAY = 1 << 61  # beyond any offset or chunk number
TOTAL_LANES = 64


class LayoutAxis(CStruct):
    """One axis of chunks."""

    _fields_ = (("length", I64), ("dst_stride", I64), ("src_stride", I64))


class ListedStep(CStruct):
    """One step along an axis that has index lists."""

    _fields_ = (("dst", I64), ("src", I64), ("turn", U32), ("step_in_turn", U32))


class Layout(CStruct):
    """Where each chunk of a pattern lies, with the largest destination stride first."""

    _fields_ = (
        ("rank", I64),
        ("chunk_bytes", I64),
        ("chunks", I64),
        ("dst_origin", I64),
        ("src_origin", I64),
        ("listed", Pointer),
        ("listed_length", I64),
        ("listed_step_chunks", I64),
        ("axes", LayoutAxis * MAX_RANK),
    )


class ErrorCount(CStruct):
    """How often one kind of error occurred, and where first. All zeros means never."""

    _fields_ = (("count", U64), ("from_far_away", U64))

    @property
    def first(self) -> int:
        """The lowest offset, or chunk number, that had the error."""
        return FAR_AWAY - int(self.from_far_away)


class Noise(CStruct):
    """The parameters of the pseudo-random bytes in a source, and in a destination's gaps."""

    _fields_ = (
        ("seed", U64),
        ("gap_nibble", U64),
        ("special_words", Pointer),
        ("has_zero_blocks", I64),
    )


class MemoryReport(CStruct):
    """The wrong bytes that a comparison found in one buffer."""

    _fields_ = (("payload", ErrorCount), ("elsewhere", ErrorCount))


class MemoryCheck(CStruct):
    """The arguments of a step that writes or compares a range of one buffer."""

    _fields_ = (
        ("buffer", Pointer),
        ("begin", I64),
        ("end", I64),
        ("item_bytes", I64),
        ("report", Pointer),
        ("is_source", I64),
        ("noise", Noise),
        ("value", Pointer),
        ("period", I64),
        ("omitted_begin", I64),
        ("omitted_end", I64),
        ("layout", Layout),
    )


class TableCheck(CStruct):
    """The arguments of the step that compares an index list with its original."""

    _fields_ = (
        ("table", Pointer),
        ("original", Pointer),
        ("words", I64),
        ("item_words", I64),
        ("changed", Pointer),
    )


class Tally(CStruct):
    """What an audit build has stored into one chunk."""

    _fields_ = (("bytes", U64), ("position_sum", U64), ("src_above", U64), ("src_below", U64))


class ByteCounter(CStruct):
    """One of the counters of stored bytes, alone in its cache line."""

    _fields_ = (("bytes", U64), ("rest_of_cache_line", U64 * 7))


class AuditReport(CStruct):
    """The errors that an audit found, and the bytes that it saw stored."""

    _fields_ = (
        ("stray", ErrorCount),
        ("missing", ErrorCount),
        ("duplicate", ErrorCount),
        ("uneven", ErrorCount),
        ("source", ErrorCount),
        ("totals", ByteCounter * TOTAL_LANES),
    )


class StoreFault(CStruct):
    """A fault planted in a fused kernel's stores to the destination offsets [begin, end)."""

    _fields_ = (("kind", I64), ("begin", I64), ("end", I64), ("unmapped", Pointer))


class Audit(CStruct):
    """What an audit build needs to record its stores to one window of chunks."""

    _fields_ = (
        ("dst", Pointer),
        ("src", Pointer),
        ("tallies", Pointer),
        ("report", Pointer),
        ("shared_origins", Pointer),
        ("first_chunk", I64),
        ("chunks", I64),
        ("begin", I64),
        ("end", I64),
        ("item_chunks", I64),
        ("fault", StoreFault),
        ("layout", Layout),
    )


class Watched(CStruct):
    """A gap byte that the neighbour keeps writing, and its value before that."""

    _fields_ = (("offset", I64), ("original", I64))


class Signals(CStruct):
    """The flags through which the host and a running neighbour talk."""

    _fields_ = (
        ("stop", I64),
        ("polls", I64),
        ("gave_up", I64),
        ("undone", I64),
        ("undone_offset", I64),
    )


class Neighbour(CStruct):
    """The arguments of the step that writes gap bytes while a path runs."""

    _fields_ = (
        ("dst", Pointer),
        ("watched", Pointer),
        ("signals", Pointer),
        ("count", I64),
        ("threads", I64),
        ("max_polls", I64),
    )


@cache
def step_arguments(step_type: type[CStruct]) -> type[CStruct]:
    """The `Arguments` of check.cu, when its ARGUMENTS is defined as `step_type.__name__`."""

    class Arguments(CStruct):
        _fields_ = (("items", I64), ("receipt", Pointer), ("step", step_type))

    return Arguments
