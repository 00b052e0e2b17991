"""The `in-place` set: strided copies whose two sides lie in one buffer."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from dmabench.patterns.building import WIDTHS, ending_on_fence, in_memory, in_one_buffer
from dmabench.patterns.model import MEMORY_KINDS, Pattern, Side, packed_strides


def in_place() -> list[Pattern]:
    small = [*_halos(), *_fields(), *_touching(), *_rearranged()]
    return [*small, *_varied({pattern.name: pattern for pattern in small}), *_large()]


def _copy(
    name: str,
    shape: Sequence[int],
    itemsize: int,
    src: tuple[int, Sequence[int]],
    dst: tuple[int, Sequence[int]],
) -> Pattern:
    """Each side is its offset and its strides, counted in elements."""
    both = (
        Side(tuple(stride * itemsize for stride in strides), offset * itemsize)
        for offset, strides in (src, dst)
    )
    return in_one_buffer(f"in-place-{name}", shape, itemsize, *both)


def _halos() -> Iterator[Pattern]:
    """The ghost cells of a periodic grid, from the far side of its interior."""
    grids = (((13, 18), 1, 8), ((21, 37), 2, 1), ((7, 9, 12), 1, 4), ((10, 11, 20), 2, 8))
    for interior, ghosts, size in grids:
        strides = packed_strides([length + 2 * ghosts for length in interior], 1)
        grid = f"halo-{len(interior)}d-{ghosts}-deep"
        for axis, length in enumerate(interior):
            face = [*interior[:axis], ghosts, *interior[axis + 1 :]]
            start = ghosts * (sum(strides) - strides[axis])
            for end, layers in (("low", (length, 0)), ("high", (ghosts, length + ghosts))):
                src, dst = ((start + layer * strides[axis], strides) for layer in layers)
                yield _copy(f"{grid}-axis-{axis}-{end}", face, size, src, dst)
        across = sum(map(math.prod, zip(interior, strides, strict=True)))
        corner = [ghosts] * len(interior)
        yield _copy(f"{grid}-corner", corner, size, (across, strides), (0, strides))
    yield _copy("halo-mirrored", [21, 3], 4, (5, [43, -1]), (0, [43, 1]))
    yield _copy("halo-edge-repeated", [21, 3], 4, (3, [43, 0]), (0, [43, 1]))


def _fields() -> Iterator[Pattern]:
    """Sides that interleave, so that a wide store to one would hit the other."""
    for size in (*WIDTHS, 3, 12):
        yield _copy(f"fields-up-{size}b", [131], size, (0, [2]), (1, [2]))
        yield _copy(f"fields-down-{size}b", [131], size, (2, [3]), (0, [3]))
    for width in (3, 16, 37, 256):
        yield _copy(
            f"fields-rows-{width}", [9, width], 1, (width, [2 * width, 1]), (0, [2 * width, 1])
        )
    yield _copy("fields-vectors", [67, 3], 4, (3, [7, 1]), (0, [7, 1]))
    yield _copy("fields-planes", [4, 5, 11], 2, (0, [130, 13, 1]), (65, [130, 13, 1]))
    yield _copy("fields-pixels", [7, 45], 1, (1, [200, 4]), (3, [200, 4]))
    yield _copy("fields-unequal-steps", [101], 1, (1, [6]), (0, [4]))
    yield _copy("fields-opposed", [101], 2, (201, [-2]), (0, [2]))


def _touching() -> Iterator[Pattern]:
    """One side ends where the other begins."""
    for size in (1, 3, 15, 16, 17, 64, 255, 4097):
        yield _copy(f"touching-up-{size}", [size], 1, (0, [1]), (size, [1]))
        yield _copy(f"touching-down-{size}", [size], 1, (size, [1]), (0, [1]))
    for size in WIDTHS:
        yield _copy(f"touching-mirrored-{size}b", [37], size, (73, [-1]), (0, [1]))
        yield _copy(f"touching-rows-{size}b", [5, 11], size, (1, [14, 1]), (68, [11, 1]))


def _rearranged() -> Iterator[Pattern]:
    for size in WIDTHS:
        # One block of a symmetric matrix, from its mirror image.
        yield _copy(f"transpose-{size}b", [37, 35], size, (35, [1, 72]), (35 * 72, [72, 1]))
    yield _copy("transpose-side-by-side", [64, 64], 4, (64, [1, 128]), (0, [128, 1]))
    yield _copy("row-to-column", [32], 8, (1, [1]), (33, [33]))
    yield _copy("row-repeated", [6, 37], 2, (0, [0, 1]), (37, [37, 1]))
    yield _copy("compact-rows", [9, 20], 4, (180, [32, 1]), (0, [20, 1]))
    yield _copy("planes-from-pixels", [3, 160], 1, (480, [1, 3]), (0, [160, 1]))
    yield _copy("one-element", [], 8, (1, []), (0, []))
    yield _copy("no-elements", [0, 4], 4, (0, [4, 1]), (0, [4, 1]))


def _varied(patterns: dict[str, Pattern]) -> Iterator[Pattern]:
    """Some of those in each other kind of memory, and with the source ending on the fence."""
    names = ("halo-2d-1-deep-axis-1-low", "fields-down-1b", "fields-rows-37", "touching-down-255")
    chosen = [patterns[f"in-place-{name}"] for name in names]
    for pattern, memory in product(chosen, MEMORY_KINDS[1:]):
        yield in_memory(replace(pattern, name=f"{pattern.name}-{memory}"), memory, memory)
    for pattern in chosen:
        yield ending_on_fence(replace(pattern, name=f"{pattern.name}-fence"))


def _large() -> Iterator[Pattern]:
    size = (1 << 20) + 1
    yield _copy(f"touching-up-{size}", [size], 1, (0, [1]), (size, [1]))
    yield _copy("fields-past-rows", [65_535 + 38, 3], 4, (3, [6, 1]), (0, [6, 1]))
    far = (1 << 30) + 1027
    yield _copy("past-4g-up", [67], 4, (0, [1]), (far, [1]))
    yield _copy("past-4g-fields", [2, 67], 4, (67, [far, 1]), (0, [far, 1]))
