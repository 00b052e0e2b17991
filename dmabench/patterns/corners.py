"""The catalogue's corner cases: small patterns for which engines often have a special branch."""

from collections.abc import Iterator, Sequence
from itertools import product

from dmabench.patterns.building import (
    ROLES,
    WIDTHS,
    copy_of,
    ending_on_fence,
    fill_of,
    in_memory,
    in_role,
    padded_strides,
)
from dmabench.patterns.model import HOST_MEMORIES, Pattern

SPECIAL_VALUES = ("zero", "ones", "minus-zero", "high", "high-mixed")
ILLEGAL_PITCHES = ("zero", "short", "negative", "huge", "uneven")
_WORD_BYTES = 16  # every place inside a word of 4 or 8 bytes is a place inside this one
_RICH_BYTES = 16 << 10  # a copy that reads this much is sure to meet every special float

# A shape, and which of its axes has length 1.
_UNIT_AXES = {
    "2d-row": ((1, 37), 0),
    "3d-row": ((3, 1, 37), 1),
    "3d-plane": ((1, 5, 37), 0),
    "2d-column": ((37, 1), 1),
    "3d-column": ((3, 5, 1), 2),
}


def corners() -> list[Pattern]:
    kinds = (_word_fills, _value_fills, _unit_axes, _source_ends, _source_starts, _far_planes)
    return [pattern for kind in kinds for pattern in kind()]


def special_value(kind: str, itemsize: int) -> bytes:
    """A fill value of one of SPECIAL_VALUES.

    Engines mishandle these by turning them into a memset, comparing them as numbers, or
    sign-extending them.
    """
    return {
        "zero": bytes(itemsize),
        "ones": b"\xff" * itemsize,
        "minus-zero": bytes(itemsize - 1) + b"\x80",
        "high": b"\xa5" * itemsize,
        "high-mixed": bytes(0x9B + 5 * k for k in range(itemsize)),
    }[kind]


def with_illegal_pitch(
    kind: str, shape: Sequence[int], strides: Sequence[int], itemsize: int, axis: int
) -> tuple[int, ...]:
    """The strides, with one of ILLEGAL_PITCHES on an axis of length 1, where it moves nothing."""
    inner_bytes = shape[axis + 1] * abs(strides[axis + 1]) if axis + 1 < len(shape) else itemsize
    pitch = {
        "zero": 0,
        "short": inner_bytes // itemsize // 2 * itemsize or itemsize // 2,
        "negative": -inner_bytes,
        "huge": (1 << 32) + (1 << 31) + 48,  # negative too, if it is cut to 32 bits
        "uneven": 2 * inner_bytes + 1,
    }[kind]
    return (*strides[:axis], pitch, *strides[axis + 1 :])


def _word_fills() -> Iterator[Pattern]:
    """Fills whose head and tail lie in the same word."""
    for size in WIDTHS[:-1]:
        places = [
            (lead, count)
            for lead in range(0, _WORD_BYTES, size)
            for count in range(1, (_WORD_BYTES - lead) // size + 1)
            if count * size < _WORD_BYTES
        ]
        if size > 1:
            places.append((1, 1))  # only when misaligned does it touch neither end of its word
        for lead, count in places:
            yield fill_of(f"word-fill-{count}x{size}b-at-{lead}", [count], size, lead=lead)


def _value_fills() -> Iterator[Pattern]:
    for kind, size in product(SPECIAL_VALUES, WIDTHS):
        if (kind, size) == ("high-mixed", 1):
            continue
        value, long = special_value(kind, size), 4400 // size + 1
        runs = {"short": (7, 48), "short-odd": (7, 5), "long": (long, 64), "long-odd": (long, 13)}
        for name, (count, lead) in runs.items():
            yield fill_of(f"value-{kind}-{name}-{size}b", [count], size, lead=lead, value=value)
        strides = [48 * size, size]
        yield fill_of(f"value-{kind}-pitched-{size}b", [5, 37], size, strides, size, value)
        strides = [150 * size, *strides]
        yield fill_of(f"value-{kind}-3d-{size}b", [3, 2, 37], size, strides, size, value)
    for kind, memory, size in product(("zero", "ones", "high"), HOST_MEMORIES, (1, 4)):
        value = special_value(kind, size)
        pattern = fill_of(f"value-{kind}-{memory}-{size}b", [1101], size, lead=20, value=value)
        yield in_memory(pattern, dst=memory)


def _unit_axes() -> Iterator[Pattern]:
    """Axes of length 1, whose stride must not reach a 2-D or 3-D call as its pitch."""
    for place_number, (place, (shape, axis)) in enumerate(_UNIT_AXES.items()):
        roles = {"both": 0, "fill": 1}  # with how far along WIDTHS each starts
        if place.endswith("row"):
            roles |= {"src": 2, "dst": 3}
        for (role, shift), (kind_number, kind) in product(
            roles.items(), enumerate(ILLEGAL_PITCHES)
        ):
            # A row's stride is the one that becomes a pitch, so it meets every width.
            is_crossed = place.endswith("row") and role in ("both", "fill")
            turn = (place_number + shift + kind_number) % len(WIDTHS)
            for size in WIDTHS if is_crossed else [WIDTHS[turn]]:
                legal = padded_strides(shape, size, 3)
                strides = with_illegal_pitch(kind, shape, legal, size, axis)
                yield in_role(role, f"unit-{place}-{kind}-{role}-{size}b", shape, size, strides)


def _source_layouts(size: int) -> dict[str, tuple[list[int], list[int]]]:
    """Shapes and strides. Odd lengths keep rows and starts off multiples of 16 bytes."""
    rows = (_RICH_BYTES // (37 * size) + 1) | 1
    return {
        "flat": ([rows * 37], [size]),
        "rows": ([rows, 37], [46 * size, size]),
        "gather": ([rows * 37], [3 * size]),
        "transpose": ([rows, 37], [size, rows * size]),
        "short": ([3], [size]),
        "box": ([3, 5, 11], [98 * size, 14 * size, size]),
        "reverse": ([3, 101], [106 * size, -size]),
    }


def _source_ends() -> Iterator[Pattern]:
    """Sources whose last byte is the last one mapped."""
    for size in WIDTHS:
        for layout, (shape, strides) in _source_layouts(size).items():
            yield ending_on_fence(copy_of(f"fence-{layout}-{size}b", shape, size, strides))
    yield ending_on_fence(copy_of("fence-gather-3b", [131], 3, [4]))
    across = [*product(("flat", "rows"), WIDTHS), ("box", 4)]
    for memory, (layout, size) in product(HOST_MEMORIES, across):
        shape, strides = _source_layouts(size)[layout]
        upload = copy_of(f"fence-{memory}-{layout}-{size}b", shape, size, strides)
        yield ending_on_fence(in_memory(upload, src=memory))
        download = copy_of(f"fence-to-{memory}-{layout}-{size}b", shape, size, strides)
        yield ending_on_fence(in_memory(download, dst=memory))


def _source_starts() -> Iterator[Pattern]:
    """Sources from the first byte mapped, where aligning to the destination would read early."""
    for size in WIDTHS:
        yield copy_of(f"start-reverse-{size}b", [37], size, [-size], dst_lead=size)
        yield copy_of(f"start-short-rows-{size}b", [5, 3], size, [9 * size, size], dst_lead=size)


def _far_planes() -> Iterator[Pattern]:
    """Planes so far apart that one too many lands past any guard zone."""
    for role in ROLES:
        for number, size in enumerate(WIDTHS):
            # The two distances swap ranks, so that each width is met at both.
            rank = 2 + number % 2
            yield _planes("2m", role, size, rank, 3, 2_130_048)
            yield _planes("16m", role, size, 5 - rank, 2, (16 << 20) + 70_016)
        yield _planes("backwards", role, 4, 3, 3, -2_130_048)


def _planes(label: str, role: str, size: int, rank: int, count: int, stride: int) -> Pattern:
    plane = [3, 16][3 - rank :]
    strides = [stride, *padded_strides(plane, size, 16)]
    return in_role(role, f"far-{label}-{rank}d-{role}-{size}b", [count, *plane], size, strides)
