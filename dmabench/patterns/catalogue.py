"""The built-in patterns: the catalogue that `check` runs, and the workloads that `bench` times."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import resources
from itertools import permutations, product

from dmabench.patterns.files import parse
from dmabench.patterns.model import (
    HOST_MEMORIES,
    Pattern,
    Side,
    default_value,
    packed_strides,
    placed,
)

_EDGE_SIZES = (1, 2, 3, 4, 7, 8, 9, 15, 16, 17, 31, 32, 33, 63, 64, 65, 127, 128, 129, 255, 257)
_BLOCK_EDGE_SIZES = (4095, 4096, 4097, 16383, 16385, (1 << 20) + 1)
_ODD_ITEMSIZES = (3, 5, 6, 7, 12, 13, 24, 40, 100, 236, 237, 1001, 4095, 4096)
_VECTOR_ITEMSIZES = (1, 2, 4, 8, 16)


def regressions() -> list[Pattern]:
    return _shipped("regressions.toml")


def workloads() -> list[Pattern]:
    return _shipped("workloads.toml")


def catalogue() -> list[Pattern]:
    sweeps = (_sizes, _alignments, _itemsizes, _orders, _transposes, _channels, _directions)
    sweeps_by_use = (_packings, _fills, _memories, _extremes)
    return regressions() + [pattern for sweep in (*sweeps, *sweeps_by_use) for pattern in sweep()]


def _shipped(name: str) -> list[Pattern]:
    return parse((resources.files(__package__) / "data" / name).read_bytes())


def _side(shape: Sequence[int], itemsize: int, strides: Sequence[int] | None, lead: int) -> Side:
    return placed(shape, strides or packed_strides(shape, itemsize), lead)


def _copy(
    name: str,
    shape: Sequence[int],
    itemsize: int,
    src: Sequence[int] | None = None,
    dst: Sequence[int] | None = None,
    src_lead: int = 0,
    dst_lead: int = 0,
) -> Pattern:
    both = _side(shape, itemsize, dst, dst_lead), _side(shape, itemsize, src, src_lead)
    return Pattern(name, "copy", tuple(shape), itemsize, *both)


def _fill(
    name: str, shape: Sequence[int], itemsize: int, dst: Sequence[int] | None = None, lead: int = 0
) -> Pattern:
    side = _side(shape, itemsize, dst, lead)
    return Pattern(name, "fill", tuple(shape), itemsize, side, value=default_value(itemsize))


def _sizes() -> Iterator[Pattern]:
    for size in _EDGE_SIZES + _BLOCK_EDGE_SIZES:
        yield _copy(f"size-copy-{size}", [size], 1)
        yield _fill(f"size-fill-{size}", [size], 1)
    for size in _EDGE_SIZES:
        yield _copy(f"size-rows-{size}", [5, size], 1, [320, 1], [288, 1])


def _alignments() -> Iterator[Pattern]:
    for src, dst in product(range(16), repeat=2):
        yield _copy(f"align-copy-{src}-{dst}", [3, 84], 1, [112, 1], [96, 1], src, dst)
    for lead in range(16):
        yield _fill(f"align-fill-{lead}", [3, 11], 8, [112, 8], lead)
    yield _copy("align-drifting-rows", [37, 201], 1, [211, 1], [205, 1])


def _itemsizes() -> Iterator[Pattern]:
    for size in _ODD_ITEMSIZES:
        yield _copy(f"item-gather-{size}", [19], size, [2 * size + 1])
        yield _copy(f"item-transpose-{size}", [21, 18], size, [size, 21 * size])
        yield _fill(f"item-fill-{size}", [3, 23], size, [24 * size + 1, size])


def _orders() -> Iterator[Pattern]:
    for shape, itemsizes in (((9, 20, 33), (1, 4, 16)), ((5, 6, 7, 12), (2,))):
        for order, itemsize in product(permutations(range(len(shape))), itemsizes):
            name, strides = "".join(map(str, order)), packed_strides(shape, itemsize, order)
            yield _copy(f"order-src-{name}-{itemsize}b", shape, itemsize, strides)
            if itemsize == 4:
                yield _copy(f"order-dst-{name}-{itemsize}b", shape, itemsize, dst=strides)


def _transposes() -> Iterator[Pattern]:
    for size in _VECTOR_ITEMSIZES:
        side = 256 // size + 16
        for kind, rows, columns in (("aligned", side, 48), ("odd", side + 3, 37)):
            yield _copy(f"transpose-{kind}-{size}b", [rows, columns], size, [size, rows * size])
        wide = 2400 // size + 1
        yield _copy(f"transpose-long-odd-{size}b", [131, wide], size, [size, 131 * size])
        yield _copy(f"transpose-rotated-{size}b", [48, 35], size, [-size, 48 * size])
    for size, shape in ((1, (61, 7, 131)), (2, (64, 31, 45)), (4, (61, 23, 19))):
        strides = packed_strides(shape, size, (2, 1, 0))
        yield _copy(f"transpose-3d-odd-{size}b", shape, size, strides)
    yield _copy("transpose-misaligned-source", [45, 40], 8, [8, 363], src_lead=3)


def _channels() -> Iterator[Pattern]:
    for size, channels in (*product((1, 2), (2, 3, 4)), (4, 3), (8, 5)):
        for pixels in (1040, 1031):
            name = f"{channels}x{size}b-{pixels}"
            yield _copy(f"split-{name}", [channels, pixels], size, [size, channels * size])
            yield _copy(f"merge-{name}", [pixels, channels], size, [size, pixels * size])


def _directions() -> Iterator[Pattern]:
    for size in _VECTOR_ITEMSIZES:
        yield _copy(f"reverse-{size}b", [3, 101], size, [104 * size, -size])
        yield _copy(f"gather-{size}b", [2, 132], size, [400 * size, 3 * size])
        yield _copy(f"scatter-{size}b", [131], size, dst=[3 * size])
        yield _copy(f"broadcast-column-{size}b", [5, 36], size, [size, 0])
    for signs in product((1, -1), repeat=4):
        name = "".join("p" if sign > 0 else "n" for sign in signs)
        src, dst = [signs[0] * 80, signs[1] * 4], [signs[2] * 72, signs[3] * 4]
        yield _copy(f"signs-{name}", [5, 17], 4, src, dst)
    yield _copy("broadcast-rows", [9, 40], 4, [0, 4])
    yield _copy("broadcast-everything", [4, 5, 6], 8, [0, 0, 0])
    yield _copy("sliding-window", [30, 16], 4, [4, 4])
    yield _copy("touching-chunks", [4, 2], 4, dst=[12, 8])


def _packings() -> Iterator[Pattern]:
    for size in (3, 6, 15, 16, 17, 37):
        shape, src = [3, 71, size], [80 * (size + 2), size + 2, 1]
        yield _copy(f"pack-{size}b", shape, 1, src, dst_lead=18)
        yield _copy(f"pack-pitched-{size}b", shape, 1, src, [71 * size + 6, size, 1])
    yield _copy("pack-swapped-channels", [2, 401, 3], 1, [1300, 3, -1])
    yield _copy("pack-mirrored-pixels", [2, 401, 3], 2, [2500, -6, 2])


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
        yield _fill(f"fill-{name}-{size}b", shape, size, [step * size for step in steps])
    values = {"zero": bytes(8), "repeated-2": b"\1\2" * 4, "every-byte": bytes(range(256))}
    for name, value in values.items():
        pattern = _fill(f"fill-value-{name}", [3, 9], len(value), [10 * len(value), len(value)])
        yield replace(pattern, value=value)
    yield _fill("fill-misaligned-word", [5, 9], 4, [41, 4], 2)
    yield _fill("fill-reversed", [4, 9], 8, [-96, -8])
    yield _fill("fill-several-staging-blocks", [2, 100_000], 24, [2_400_008, 24])


def _memories() -> Iterator[Pattern]:
    copies = (
        _copy("flat", [70_001], 1, src_lead=1),
        _copy("rows", [33, 100], 1, [128, 1], [112, 1]),
        _copy("box", [4, 5, 6], 8, [512, 64, 8]),
        _copy("transpose", [40, 36], 4, [4, 160]),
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
            pattern = _fill(f"fill-{memory}-{size}b", [3, 5, 9], size, [96 * size, 16 * size, size])
            yield replace(pattern, dst=replace(pattern.dst, memory=memory))


def _extremes() -> Iterator[Pattern]:
    yield _copy("one-element", [], 8)
    yield _fill("fill-one-element", [], 5)
    yield _fill("fill-empty", [0], 4)
    deep = [2, 1, 1] * 10 + [1, 3]
    yield _copy("rank-32", deep, 2, packed_strides(deep, 2, range(31, -1, -1)))
    yield _copy("rank-9-padded", [2] * 8 + [40], 1, [41 * 3**k for k in range(7, -1, -1)] + [1])
    far = (1 << 31) + 4099
    yield _copy("src-span-past-4g", [3, 65], 1, [far, 1])
    yield _copy("dst-span-past-4g", [3, 65], 1, dst=[far, 1])


def chunk_sweep() -> list[Pattern]:
    """One payload, packed from ever longer chunks with gaps as long as themselves."""
    payload_bytes = 64 << 20
    return [
        _copy(f"chunk-{size}", [payload_bytes // size, size], 1, [2 * size, 1])
        for size in (4**power for power in range(1, 14))
    ]
