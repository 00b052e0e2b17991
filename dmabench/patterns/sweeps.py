"""The catalogue's sweeps: sizes, alignments, element sizes, axis orders, signs and memory kinds."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import permutations, product

from dmabench.patterns.building import WIDTHS, copy_of, fill_of
from dmabench.patterns.model import HOST_MEMORIES, Pattern, packed_strides

_EDGE_SIZES = (1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 257)
_BLOCK_EDGE_SIZES = (4095, 4096, 4097, 16383, 16385, (1 << 20) + 1)
_ODD_ITEMSIZES = (3, 5, 6, 7, 12, 13, 24, 40, 100, 236, 237, 1001, 4095, 4096)


def sweeps() -> list[Pattern]:
    by_property = (_sizes, _alignments, _itemsizes, _orders, _transposes, _channels, _directions)
    by_use = (_packings, _fills, _memories, _extremes)
    return [pattern for sweep in (*by_property, *by_use) for pattern in sweep()]


def _sizes() -> Iterator[Pattern]:
    for size in _EDGE_SIZES + _BLOCK_EDGE_SIZES:
        yield copy_of(f"size-copy-{size}", [size], 1)
        yield fill_of(f"size-fill-{size}", [size], 1)
    for size in _EDGE_SIZES:
        yield copy_of(f"size-rows-{size}", [5, size], 1, [320, 1], [288, 1])


def _alignments() -> Iterator[Pattern]:
    for src, dst in product(range(16), repeat=2):
        yield copy_of(f"align-copy-{src}-{dst}", [3, 84], 1, [112, 1], [96, 1], src, dst)
    for lead in range(16):
        yield fill_of(f"align-fill-{lead}", [3, 11], 8, [112, 8], lead)
    yield copy_of("align-drifting-rows", [37, 201], 1, [211, 1], [205, 1])


def _itemsizes() -> Iterator[Pattern]:
    for size in _ODD_ITEMSIZES:
        yield copy_of(f"item-gather-{size}", [19], size, [2 * size + 1])
        yield copy_of(f"item-transpose-{size}", [21, 18], size, [size, 21 * size])
        yield fill_of(f"item-fill-{size}", [3, 23], size, [24 * size + 1, size])


def _orders() -> Iterator[Pattern]:
    for shape, itemsizes in (((9, 20, 33), (1, 4, 16)), ((5, 6, 7, 12), (2,))):
        for order, itemsize in product(permutations(range(len(shape))), itemsizes):
            name, strides = "".join(map(str, order)), packed_strides(shape, itemsize, order)
            yield copy_of(f"order-src-{name}-{itemsize}b", shape, itemsize, strides)
            if itemsize == 4:
                yield copy_of(f"order-dst-{name}-{itemsize}b", shape, itemsize, dst=strides)


def _transposes() -> Iterator[Pattern]:
    for size in WIDTHS:
        side = 256 // size + 16
        for kind, rows, columns in (("aligned", side, 48), ("odd", side + 3, 37)):
            yield copy_of(f"transpose-{kind}-{size}b", [rows, columns], size, [size, rows * size])
        wide = 2400 // size + 1
        yield copy_of(f"transpose-long-odd-{size}b", [131, wide], size, [size, 131 * size])
        yield copy_of(f"transpose-rotated-{size}b", [48, 35], size, [-size, 48 * size])
    for size, shape in ((1, (61, 7, 131)), (2, (64, 31, 45)), (4, (61, 23, 19))):
        strides = packed_strides(shape, size, (2, 1, 0))
        yield copy_of(f"transpose-3d-odd-{size}b", shape, size, strides)
    yield copy_of("transpose-misaligned-source", [45, 40], 8, [8, 363], src_lead=3)


def _channels() -> Iterator[Pattern]:
    for size, channels in (*product((1, 2), (2, 3, 4)), (4, 3), (8, 5)):
        for pixels in (1040, 1031):
            name = f"{channels}x{size}b-{pixels}"
            yield copy_of(f"split-{name}", [channels, pixels], size, [size, channels * size])
            yield copy_of(f"merge-{name}", [pixels, channels], size, [size, pixels * size])


def _directions() -> Iterator[Pattern]:
    for size in WIDTHS:
        yield copy_of(f"reverse-{size}b", [3, 101], size, [104 * size, -size])
        yield copy_of(f"gather-{size}b", [2, 132], size, [400 * size, 3 * size])
        yield copy_of(f"scatter-{size}b", [131], size, dst=[3 * size])
        yield copy_of(f"broadcast-column-{size}b", [5, 36], size, [size, 0])
    for signs in product((1, -1), repeat=4):
        name = "".join("p" if sign > 0 else "n" for sign in signs)
        src, dst = [signs[0] * 80, signs[1] * 4], [signs[2] * 72, signs[3] * 4]
        yield copy_of(f"signs-{name}", [5, 17], 4, src, dst)
    yield copy_of("broadcast-rows", [9, 40], 4, [0, 4])
    yield copy_of("broadcast-everything", [4, 5, 6], 8, [0, 0, 0])
    yield copy_of("sliding-window", [30, 16], 4, [4, 4])
    yield copy_of("touching-chunks", [4, 2], 4, dst=[12, 8])


def _packings() -> Iterator[Pattern]:
    for size in (3, 6, 15, 16, 17, 37):
        shape, src = [3, 71, size], [80 * (size + 2), size + 2, 1]
        yield copy_of(f"pack-{size}b", shape, 1, src, dst_lead=18)
        yield copy_of(f"pack-pitched-{size}b", shape, 1, src, [71 * size + 6, size, 1])
    yield copy_of("pack-swapped-channels", [2, 401, 3], 1, [1300, 3, -1])
    yield copy_of("pack-mirrored-pixels", [2, 401, 3], 2, [2500, -6, 2])


def _fills() -> Iterator[Pattern]:
    layouts = {
        "flat": ([1500], [1]),
        "rows": ([7, 12], [16, 1]),
        "planes": ([5, 3, 12], [64, 16, 1]),
        "uneven-planes": ([5, 3, 12], [52, 16, 1]),
        "boxes": ([3, 4, 3, 6], [200, 40, 8, 1]),
        "sparse": ([70], [3]),
    }
    for (name, (shape, steps)), size in product(layouts.items(), (1, 2, 3, 4, 8, 16, 24)):
        yield fill_of(f"fill-{name}-{size}b", shape, size, [step * size for step in steps])
    values = {"zero": bytes(8), "repeated-2": b"\1\2" * 4, "every-byte": bytes(range(256))}
    for name, value in values.items():
        pattern = fill_of(f"fill-value-{name}", [3, 9], len(value), [10 * len(value), len(value)])
        yield replace(pattern, value=value)
    yield fill_of("fill-misaligned-word", [5, 9], 4, [41, 4], 2)
    yield fill_of("fill-reversed", [4, 9], 8, [-96, -8])
    yield fill_of("fill-several-staging-blocks", [2, 100_000], 24, [2_400_008, 24])


def _memories() -> Iterator[Pattern]:
    copies = (
        copy_of("flat", [70_001], 1, src_lead=1),
        copy_of("rows", [33, 100], 1, [128, 1], [112, 1]),
        copy_of("box", [4, 5, 6], 8, [512, 64, 8]),
        copy_of("transpose", [40, 36], 4, [4, 160]),
    )
    for memory in ("pinned", "pageable", "pool", "managed"):
        on_host = memory in HOST_MEMORIES
        out_of, into = ("upload", "download") if on_host else ("from", "into")
        for pattern in copies:
            assert pattern.src
            src, dst = replace(pattern.src, memory=memory), replace(pattern.dst, memory=memory)
            yield replace(pattern, name=f"{out_of}-{memory}-{pattern.name}", src=src)
            yield replace(pattern, name=f"{into}-{memory}-{pattern.name}", dst=dst)
        yield replace(pattern, name=f"within-{memory}", src=src, dst=dst)
        for size in (1, 8):
            pattern = fill_of(
                f"fill-{memory}-{size}b", [3, 5, 9], size, [96 * size, 16 * size, size]
            )
            yield replace(pattern, dst=replace(pattern.dst, memory=memory))


def _extremes() -> Iterator[Pattern]:
    yield copy_of("one-element", [], 8)
    yield fill_of("fill-one-element", [], 5)
    yield fill_of("fill-empty", [0], 4)
    deep = [2, 1, 1] * 10 + [1, 3]
    yield copy_of("rank-32", deep, 2, packed_strides(deep, 2, range(31, -1, -1)))
    yield copy_of("rank-9-padded", [2] * 8 + [40], 1, [41 * 3**k for k in range(7, -1, -1)] + [1])
    far = (1 << 31) + 4099
    yield copy_of("src-span-past-4g", [3, 65], 1, [far, 1])
    yield copy_of("dst-span-past-4g", [3, 65], 1, dst=[far, 1])
