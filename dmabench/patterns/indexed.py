"""The `indexed` set: copies and fills by index list. A name is `index-TOPIC-...-ROLE`."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from dmabench.patterns.building import (
    WIDTHS,
    ending_on_fence,
    from_sides,
    in_memory,
    in_one_buffer,
    padded_strides,
    pool_shape,
)
from dmabench.patterns.indices import LEFT_OUT, Indices
from dmabench.patterns.model import MEMORY_KINDS, Pattern, Side, packed_strides, placed

# Where the list is: on the source of a copy, on its destination, on both sides, or in a fill.
LIST_ROLES = ("gather", "scatter", "both", "fill")

_LISTS = {
    "identity": [0, 1, 2, 3, 4, 5],
    "consecutive": [3, 4, 5, 6, 7, 8],
    "sorted": [0, 2, 3, 7, 8, 13],
    "even-steps": [1, 4, 7, 10, 13, 16],
    "even-steps-but-last": [1, 4, 7, 10, 13, 15],
    "reversed": [6, 5, 4, 3, 2, 1, 0],
    "shuffled": [7, 2, 11, 0, 5, 9, 3],
    "runs": [5, 6, 7, 0, 1, 2, 3, 10, 11],
    "looks-consecutive": [0, 2, 1, 3],
    "looks-consecutive-long": [*range(2, 20), 21, 20, *range(22, 42)],
    "ends-look-consecutive": [4, 9, 0, 7],
    "padded-first": [-1, 0, 1, 2],  # it counts up by one throughout
    "padded-last": [4, 1, 6, -1, -1],
    "padded-ends": [-1, 3, 0, 5, -1],
    "padded-in-run": [2, 3, -1, 5, 6],
    "padded-splits-run": [2, 3, -1, 4, 5],
    "padded-alternate": [5, -1, 2, -1, 7, -1, 0],
    "padded-all": [-1, -1, -1],
    "none": [],
    "one": [3],
    "one-zero": [0],
}
_SOURCE_LISTS = {
    "repeated": [4, 1, 4, 4, 0, 1, 6],
    "repeated-looks-consecutive": [0, 1, 1, 3],
    "repeated-one": [2, 2, 2, 2, 2],
}
_PAIRS = {  # the source's list, and the destination's
    "same": ([7, 2, 11, 0, 5], [7, 2, 11, 0, 5]),
    "runs-together": ([5, 6, 7, 0, 1], [2, 3, 4, 8, 9]),
    "runs-apart": ([5, 6, 7, 0, 1], [8, 9, 2, 3, 4]),
    "runs-opposed": ([1, 2, 3, 4], [4, 3, 2, 1]),
    "src-looks-consecutive": ([0, 2, 1, 3], [4, 5, 6, 7]),
    "dst-looks-consecutive": ([4, 5, 6, 7], [0, 2, 1, 3]),
    "src-ends-look-consecutive": ([4, 9, 0, 7], [1, 2, 3, 4]),
    "dst-ends-look-consecutive": ([1, 2, 3, 4], [4, 9, 0, 7]),
    "padded-together": ([3, -1, 0, -1], [1, -1, 4, -1]),
    "padded-apart": ([3, -1, 0, 6, -1], [1, 5, -1, 2, 0]),
    "padded-in-turn": ([3, -1, 0, -1], [-1, 2, -1, 0]),
    "padded-at-highest": ([1, -1, 9, 0], [2, 9, -1, 1]),
}
_MIXED = [7, 2, -1, 11, 0, 1, 5]
_POOL = 12  # entries, which hold _MIXED
_ENTRY_BYTES = (1, 2, 3, 7, 8, 12, 16, 17, 48, 255, 256, 1152, 4096, 4099, 32_768, (1 << 20) + 16)
_LONG = 65_535 + 38  # CUDA allows 65,535 blocks along y and z
_PAST_A_BLOCK = 1024 + 77  # more entries than a block has threads, and than NumPy prints

# An entry's shape, the element's size, and the strides of a side that has a list.
_LAYOUTS: dict[str, tuple[list[int], int, Sequence[int]]] = {
    "padded-blocks": ([20], 4, [112, 4]),
    "odd-pitch": ([37], 1, [41, 1]),
    "pitched": ([5, 24], 2, [400, 64, 2]),
    "3d": ([3, 4, 10], 4, padded_strides([_POOL, 3, 4, 10], 4, 3)),
    "high-rank": ([2, 2, 3, 2, 5], 2, padded_strides([_POOL, 2, 2, 3, 2, 5], 2)),
    "layer-first": ([4, 64], 2, [128, _POOL * 128, 2]),
    "layer-first-kv": ([3, 2, 48], 1, [48, 2 * _POOL * 48, _POOL * 48, 1]),
    "columns": ([37], 4, [4, _POOL * 4]),
    "spaced": ([19], 8, [512, 24]),
    "transposed": ([33, 18], 4, [33 * 18 * 4, 4, 33 * 4]),
    "backwards": ([24], 4, [-96, 4]),
    "backwards-rows": ([3, 21], 2, [160, -48, -2]),
    "unit-axis": ([1, 37], 2, [80, 0, 2]),
    "empty-entries": ([0], 4, [16, 4]),
}
_SOURCE_LAYOUTS: dict[str, tuple[list[int], int, Sequence[int]]] = {
    "byte-displacements": ([9], 4, [1, 4]),
    "zero-stride": ([24], 2, [0, 2]),
    "broadcast": ([5, 12], 4, [48, 0, 4]),
}


def indexed() -> list[Pattern]:
    of_lists = (_orders, _lengths, _late_changes, _high_indices, _twins, _long_twins)
    of_layouts = (_sizes, _alignments, _layouts, _memories, _buffer_ends, _in_place, _far)
    return [pattern for kind in (*of_lists, *of_layouts) for pattern in kind()]


def by_list(
    name: str,
    role: str,
    entries: Sequence[int],
    entry_shape: Sequence[int],
    itemsize: int,
    strides: Sequence[int] | None = None,
    leads: tuple[int, int] = (0, 0),
) -> Pattern:
    """A pattern with the list and the strides in one of LIST_ROLES. A side with no list is packed.

    In `both`, the source has the list from its end.
    """
    src = {"gather": entries, "both": entries[::-1]}.get(role)
    dst = None if role == "gather" else entries
    shape = (len(entries), *entry_shape)
    source = None if role == "fill" else _side(shape, itemsize, src, strides, leads[0])
    destination = _side(shape, itemsize, dst, strides, leads[1])
    return from_sides(f"{name}-{role}", shape, itemsize, source, destination)


def _side(
    shape: Sequence[int],
    itemsize: int,
    entries: Sequence[int] | None,
    strides: Sequence[int] | None = None,
    lead: int = 0,
) -> Side:
    indices = entries if entries is None or isinstance(entries, Indices) else Indices(entries)
    if indices is None or strides is None:
        strides = packed_strides(shape, itemsize)
    return replace(placed(pool_shape(shape, indices), strides, lead), indices=indices)


def _pair(name: str, src: Sequence[int] | None, dst: Sequence[int] | None, size: int) -> Pattern:
    shape = (len(src or dst or ()), size)
    return from_sides(name, shape, 1, _side(shape, 1, src), _side(shape, 1, dst))


def _orders() -> Iterator[Pattern]:
    for kind, entry_shape in (("words", []), ("blocks", [16])):
        for (name, entries), role in product(_LISTS.items(), LIST_ROLES):
            yield by_list(f"index-{name}-{kind}", role, entries, entry_shape, 4)
        for name, entries in _SOURCE_LISTS.items():
            yield by_list(f"index-{name}-{kind}", "gather", entries, entry_shape, 4)
    for name, (src, dst) in _PAIRS.items():
        yield _pair(f"index-pair-{name}-both", src, dst, 48)
    yield _pair("index-pair-repeated-both", _SOURCE_LISTS["repeated"], _MIXED, 48)


def _lengths() -> Iterator[Pattern]:
    for number, length in enumerate((31, 33, 64, 65, 255, 257, 1025, 4097)):
        entries = Indices.from_seed(length, 2 * length, length)
        role = ("gather", "scatter", "fill")[number % 3]
        yield by_list(f"index-length-{length}", role, entries, [3], WIDTHS[number % len(WIDTHS)])
    long, other = (Indices.from_seed(seed, 70_000, _LONG) for seed in (1, 2))
    for role in ("gather", "scatter", "fill"):
        yield by_list(f"index-length-{_LONG}", role, long, [], 4)
    yield _pair(f"index-length-{_LONG}-both", long, other, 16)
    late = [*range(_LONG - 4), _LONG, LEFT_OUT, _LONG - 3, _LONG - 4]
    yield by_list(f"index-length-{_LONG}-sorted-until-late", "scatter", late, [], 2)


def _late_changes() -> Iterator[Pattern]:
    """Lists that count up until near their end, for an engine that judges by their start."""
    run = list(range(1, _PAST_A_BLOCK + 1))  # slot 0 is free, so padding that lands there shows
    lists = {
        "swap": [*run[:-3], run[-2], run[-3], run[-1]],
        "jump": [*run[:-1], run[-1] + 2],
        "padding": [*run[:-2], LEFT_OUT, run[-1]],
    }
    for name, entries in lists.items():
        for role in ("gather", "scatter", "fill"):
            yield by_list(f"index-late-{name}", role, entries, [4], 4)
        yield _pair(f"index-late-{name}-src-both", entries, run, 16)
        yield _pair(f"index-late-{name}-dst-both", run, entries, 16)


def _high_indices() -> Iterator[Pattern]:
    """Indices that lose their high bits, or turn negative or into -1, in a narrower type."""
    for bits, role in product((8, 15, 16, 24), LIST_ROLES):
        entries = [5, (1 << bits) + 3, (1 << bits) - 1, 1 << bits, 2, (1 << bits) + 1]
        yield by_list(f"index-past-{bits}-bits", role, entries, [], 1 if bits > 16 else 8)
        if bits == 16:
            yield by_list(f"index-past-{bits}-bits-blocks", role, entries, [4], 4)


def _twins() -> Iterator[Pattern]:
    """Each differs from the one before only in a list, and all have buffers of the same size."""
    chain = {
        "": ([0, 3, 1, 2, 5, 4], [2, 0, 4, 1, 3, 5]),
        "-then-src-order": ([0, 1, 3, 2, 5, 4], [2, 0, 4, 1, 3, 5]),
        "-then-dst-order": ([0, 1, 3, 2, 5, 4], [2, 0, 1, 4, 3, 5]),
        "-then-src-last": ([0, 1, 3, 2, 5, 1], [2, 0, 1, 4, 3, 5]),
        "-then-padding": ([0, 1, 3, 2, 5, 1], [2, 0, -1, 4, 3, 5]),
        "-then-no-src-list": (None, [2, 0, -1, 4, 3, 5]),
        "-then-other-side": ([2, 0, -1, 4, 3, 5], None),
    }
    for name, (src, dst) in chain.items():
        yield _pair(f"index-twin{name}", src, dst, 80)


def _long_twins() -> Iterator[Pattern]:
    """Lists that differ only in the middle, for a cache whose key has just a digest of them."""
    first, middle = Indices.from_seed(5, 2 * _PAST_A_BLOCK, _PAST_A_BLOCK), _PAST_A_BLOCK // 2
    unused = sorted(set(first.in_use) - set(first))
    low, high = first[middle : middle + 2]
    alike_in_sum = next((one, low + high - one) for one in unused if low + high - one in unused)
    chain = {"order": (high, low), "entries": alike_in_sum, "padding": (LEFT_OUT, alike_in_sum[1])}
    for role in LIST_ROLES:
        yield by_list("index-twin-long", role, first, [4], 4)
        for name, two in chain.items():
            entries = [*first[:middle], *two, *first[middle + 2 :]]
            yield by_list(f"index-twin-long-then-{name}", role, entries, [4], 4)


def _sizes() -> Iterator[Pattern]:
    for size, role in product(_ENTRY_BYTES, ("both", "fill")):
        entries = _MIXED if size < 1 << 20 else [2, 0]
        yield by_list(f"index-entry-{size}b", role, entries, [size], 1)
    for size, role in product((3, 8, 16, 24), ("both", "fill")):
        yield by_list(f"index-item-{size}b", role, _MIXED, [11], size)


def _alignments() -> Iterator[Pattern]:
    for src, dst in ((0, 1), (1, 0), (3, 3), (2, 6), (4, 8), (8, 0), (15, 9)):
        yield by_list(f"index-align-{src}-{dst}", "both", _MIXED, [160], 1, leads=(src, dst))
    for lead in (1, 4, 8):
        yield by_list(f"index-align-{lead}", "fill", _MIXED, [20], 8, leads=(0, lead))
    # The first entry is aligned and the next is not.
    for pitch, role in product((65, 68, 72), ("gather", "scatter", "fill")):
        yield by_list(f"index-align-pitch-{pitch}", role, [0, 3, 16, 1], [16], 4, [pitch, 4])


def _layouts() -> Iterator[Pattern]:
    for (name, layout), role in product(_LAYOUTS.items(), LIST_ROLES):
        yield by_list(f"index-{name}", role, _MIXED, *layout)
    for name, layout in _SOURCE_LAYOUTS.items():
        yield by_list(f"index-{name}", "gather", _MIXED, *layout)


def _memories() -> Iterator[Pattern]:
    for memory, name in product(MEMORY_KINDS[1:], ("padded-blocks", "layer-first", "columns")):
        layout, stem = _LAYOUTS[name], f"{memory}-{name}"
        yield in_memory(by_list(f"index-from-{stem}", "both", _MIXED, *layout), src=memory)
        yield in_memory(by_list(f"index-to-{stem}", "both", _MIXED, *layout), dst=memory)
        yield in_memory(by_list(f"index-{stem}", "fill", _MIXED, *layout), dst=memory)
    for src, dst in product(("pinned", "pageable"), repeat=2):
        yield in_memory(by_list(f"index-{src}-to-{dst}", "both", _MIXED, [100], 1), src, dst)
    for memory in ("pinned", "pageable"):
        blocks, others = (Indices.from_seed(seed, 400, 300) for seed in (3, 4))
        many = _pair("blocks", blocks, others, 4096)
        yield in_memory(replace(many, name=f"index-from-{memory}-many-both"), src=memory)
        yield in_memory(replace(many, name=f"index-to-{memory}-many-both"), dst=memory)


def _buffer_ends() -> Iterator[Pattern]:
    """Sources that end on the fence, and sides whose index 0 would lie before the buffer."""
    for size in WIDTHS:
        yield ending_on_fence(by_list(f"index-fence-{size}b", "gather", _MIXED, [37], size))
    for name in ("odd-pitch", "pitched", "layer-first", "columns", "backwards"):
        yield ending_on_fence(by_list(f"index-fence-{name}", "both", _MIXED, *_LAYOUTS[name]))
    for memory in ("pinned", "pageable"):
        upload = by_list(f"index-fence-{memory}", "gather", _MIXED, [37], 1)
        yield ending_on_fence(in_memory(upload, src=memory))
    # Reading the padding's place, and then dropping what was read, runs off the end.
    yield ending_on_fence(by_list("index-fence-backwards", "gather", _MIXED, [64], 4, [-256, 4]))
    from_base = Side((48, 4), -100 * 48, indices=Indices([103, 100, -1, 101]))
    yield from_sides("index-base-before-buffer-both", (4, 12), 4, from_base, from_base)


def _in_place() -> Iterator[Pattern]:
    """Blocks that move within their pool."""
    moves = {
        "compact": ([11, 9, 7], [0, 2, 3]),
        "neighbours": ([0, 2, 4, 11], [1, 3, 5, 10]),
        "fork": ([4, 4, 4], [11, 0, 5]),
        "padded": ([3, -1, 0, 11], [1, 3, -1, 0]),  # 3 and 0 are on both sides, but once left out
        "to-front": ([7, 11, 4, 9], None),
        "from-front": (None, [7, 11, 4, 9]),
    }
    for (move, (src, dst)), name in product(moves.items(), ("blocks", "layer-first", "columns")):
        entry_shape, size, strides = _LAYOUTS.get(name, ([37], 1, [37, 1]))
        shape = (len(src or dst or ()), *entry_shape)
        both = (Side(tuple(strides), indices=Indices(one) if one else None) for one in (src, dst))
        yield (pattern := in_one_buffer(f"index-in-place-{move}-{name}", shape, size, *both))
        if (move, name) == ("compact", "blocks"):
            yield ending_on_fence(replace(pattern, name=f"{pattern.name}-fence"))
            for memory in MEMORY_KINDS[1:]:
                yield in_memory(replace(pattern, name=f"{pattern.name}-{memory}"), memory, memory)
    fields = (Side((24,), offset, indices=Indices(_MIXED)) for offset in (8, 0))
    yield in_one_buffer("index-in-place-fields", [len(_MIXED)], 8, *fields)


def _far() -> Iterator[Pattern]:
    """A few bytes past 2^32, by a wide stride or by the index itself."""
    for role in ("gather", "scatter", "fill"):
        yield by_list("index-past-4g-offset", role, [65_537, 0, 32_769], [17], 2, [65_552, 2])
    # Packed pages of halves, which are all that many a paged engine takes: past 2^31 elements too.
    far, near = [(1 << 17) + 1, 2, (1 << 16) + 1], [1, 3, 0]
    for key, lists in (("src", (far, near)), ("dst", (near, far))):
        src, dst = (_side((3, 1 << 14), 2, one) for one in lists)
        yield from_sides(f"index-past-4g-pages-{key}-both", (3, 1 << 14), 2, src, dst)
    for role in ("gather", "scatter"):
        entries = [(1 << 32) + 5, 3, (1 << 32) - 1, (1 << 31) + 1]
        yield by_list("index-past-32-bits", role, entries, [], 1)
