"""The `limits` set: patterns just past the sizes at which engines overflow or change method.

A name is `past-THRESHOLD-LAYOUT-ROLE-WIDTH`. Those with buffers of GiB come last.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import product

from dmabench.patterns.building import ROLES, WIDTHS, in_memory, in_role, padded_strides
from dmabench.patterns.model import HOST_MEMORIES, Pattern, packed_strides

ODD_WIDTHS = (3, 12)
_GRID = 65_535 + 38  # CUDA allows 65,535 blocks along y and z
_TILES = 65_536 * 32 + 37  # as many tiles of 32

# A shape for each threshold and layout, which is crossed with ROLES and WIDTHS.
SHAPES: dict[str, dict[str, tuple[int, ...]]] = {
    "rows": {
        "contiguous": (_GRID, 5),
        "pitched": (_GRID, 5),
        "3d": (2, _GRID, 5),
        "transposed": (_GRID, 5),
        "high-rank": (2, 2, 2, _GRID, 3),
    },
    "planes": {  # a pitched layout has none
        "contiguous": (_GRID, 2, 3),
        "3d": (_GRID, 2, 5),
        "transposed": (_GRID, 2, 3),
        "high-rank": (_GRID, 2, 2, 2, 3),
    },
    "tall": {  # tiles down the rows
        "contiguous": (_TILES, 2),
        "pitched": (_TILES, 2),
        "3d": (2, _TILES, 2),
        "transposed": (_TILES, 2),
        "high-rank": (2, 2, _TILES, 2),
    },
    "wide": {  # tiles along a row; the 3d and high-rank shapes of `elements` have as many
        "contiguous": (_TILES,),
        "pitched": (2, _TILES),
        "transposed": (3, _TILES),
    },
    "elements": {  # over 2^25
        "contiguous": (33_554_467,),
        "pitched": (_GRID, 513),
        "3d": (4, 4, _TILES),
        "transposed": (5801, 5791),
        "high-rank": (2, 2, 2, 2, _TILES),
    },
}

DIRECTIONS = ("upload", "download")
STAGED_LAYOUTS = ("contiguous", "host-strided", "device-strided")
# Each is crossed with DIRECTIONS and fills, both kinds of host memory, STAGED_LAYOUTS and WIDTHS.
_STAGING_MIB = (1, 16, 256)
# An engine may stage only what one 2-D call cannot move. These pass 16 MiB in each of DIRECTIONS.
_STAGED_BOX_WIDTHS = {"3d": WIDTHS, "transposed": (4, 16)}

# Past 2^31 bytes, by width. Between 2 and 4 GiB only a signed number overflows. A gap of
# 2^31 elements is 2, 4 and 8 GiB; and the last of those is past 2^32 bytes as well.
_RUN_GIB = {1: (2, 4), 2: (2, 4), 4: (2, 4)}
_PITCHED_GIB = {1: (4,), 2: (4,), 4: (4,)}
_GAP_GIB = {1: (2, 4), 2: (2, 4), 4: (2, 8)}


def limits() -> list[Pattern]:
    return [*_counts(), *_staged(), *_staged_boxes(), *_gaps(), *_runs()]


def laid_out(
    name: str, layout: str, role: str, shape: Sequence[int], size: int, lead: int = 0
) -> Pattern:
    """A pattern of this shape, in one of the layouts that SHAPES names."""
    if layout == "contiguous":
        strides = packed_strides(shape, size)
    elif layout == "transposed":
        *batch, rows, columns = shape
        # Without padding, a transposed fill would be one run.
        *outer, across, down = padded_strides([*batch, columns, rows], size, int(role == "fill"))
        strides = (*outer, down, across)
    else:
        strides = padded_strides(shape, size)
    return in_role(role, name, shape, size, strides, lead)


def staged(
    name: str, direction: str, memory: str, layout: str, past_bytes: int, size: int
) -> Pattern:
    """An upload, a download or a `fill` of host memory, in one of STAGED_LAYOUTS."""
    host, device = ("src", "dst") if direction == "upload" else ("dst", "src")
    role = "fill" if direction == "fill" else device if layout == "device-strided" else host
    if layout == "contiguous":
        pattern = in_role(role, name, [past_bytes // size + 1031], size)
    else:
        pattern = _pitched(name, role, past_bytes, 4000, size)
    return in_memory(pattern, **{host: memory})


def _pitched(name: str, role: str, past_bytes: int, row_bytes: int, size: int) -> Pattern:
    columns = row_bytes // size | 1
    shape = [past_bytes // (columns * size) + 3, columns]
    return in_role(role, name, shape, size, padded_strides(shape, size, 7))


def _counts() -> Iterator[Pattern]:
    for threshold, shapes in SHAPES.items():
        for layout, shape in shapes.items():
            roles: tuple[str, ...] = ("both", "fill") if layout == "contiguous" else ROLES
            is_cheap = math.prod(shape) < _TILES
            if is_cheap and layout in ("pitched", "3d"):
                roles += ("both",)
            for role, size in product(roles, WIDTHS + ODD_WIDTHS if is_cheap else WIDTHS):
                name = f"past-{threshold}-{layout}-{role}-{size}b"
                yield laid_out(name, layout, role, shape, size)


def _staged() -> Iterator[Pattern]:
    ways = product(_STAGING_MIB, (*DIRECTIONS, "fill"), HOST_MEMORIES, STAGED_LAYOUTS, WIDTHS)
    for mib, direction, memory, layout, size in ways:
        if (direction, layout) != ("fill", "device-strided"):  # it has no side on the device
            name = f"past-{mib}m-{layout}-{direction}-{memory}-{size}b"
            yield staged(name, direction, memory, layout, mib << 20, size)


def _staged_boxes() -> Iterator[Pattern]:
    """Large 3-D and transposed copies between host and device.

    The layout is on both sides, except that a transpose has it only on the source.
    """
    for layout, widths in _STAGED_BOX_WIDTHS.items():
        for direction, memory, size in product(DIRECTIONS, HOST_MEMORIES, widths):
            name = f"past-16m-{layout}-{direction}-{memory}-{size}b"
            role = "src" if layout == "transposed" else "both"
            pattern = laid_out(name, layout, role, (5, 841, 4000 // size | 1), size)
            yield in_memory(pattern, **{"src" if direction == "upload" else "dst": memory})


def _gaps() -> Iterator[Pattern]:
    """A few bytes, far into a buffer."""
    for (gib, size), role in product(_by_size(_GAP_GIB), ROLES):
        far = (gib << 30) + 1027 * size
        yield in_role(role, f"past-{gib}g-offset-{role}-{size}b", [1031], size, lead=far)
        yield in_role(role, f"past-{gib}g-stride-{role}-{size}b", [2, 67], size, [far, size])


def _runs() -> Iterator[Pattern]:
    for (gib, size), role in product(_by_size(_RUN_GIB), ("both", "fill")):
        shape = [(gib << 30) // size + 1031]
        yield in_role(role, f"past-{gib}g-contiguous-{role}-{size}b", shape, size)
    for (gib, size), role in product(_by_size(_PITCHED_GIB), ROLES):
        yield _pitched(f"past-{gib}g-pitched-{role}-{size}b", role, gib << 30, 64_000, size)


def _by_size(table: Mapping[int, Sequence[int]]) -> list[tuple[int, int]]:
    return sorted((gib, size) for size, sizes_gib in table.items() for gib in sizes_gib)
