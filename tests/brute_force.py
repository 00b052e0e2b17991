"""Small random patterns with index lists or one buffer, and their offsets, byte by byte."""

from random import Random

import numpy as np

from dmabench.patterns.model import Pattern, Side, default_value


def byte_offsets(one, side):
    """An array of shape (places that move, *shape[1:], itemsize), in the order of the lists."""
    lists = [list(s.indices) for s in (one.dst, one.src) if s and s.indices is not None]
    places = [i for i in range(one.shape[0]) if all(entries[i] != -1 for entries in lists)]
    offsets = np.empty((len(places), *one.shape[1:], one.itemsize), np.int64)
    for at in np.ndindex(offsets.shape):
        place = places[at[0]]
        index = (place if side.indices is None else side.indices[place], *at[1:-1])
        offsets[at] = side.offset + np.dot(index, side.strides) + at[-1]
    return offsets


def _side(rng, shape, itemsize, indices, nested):
    lengths = [max([0, *indices]) + 1 if indices is not None else shape[0], *shape[1:]]
    order = list(range(len(shape)))[::-1]
    if rng.random() < 0.6:
        rng.shuffle(order)
    strides, span = [0] * len(shape), itemsize
    for axis in order:
        stride = span + rng.choice([0, 0, 0, 1, 8])
        span = stride * max(lengths[axis], 1)
        if not nested and rng.random() < 0.2:
            stride = rng.randrange(stride)
        strides[axis] = -stride if rng.random() < 0.2 else stride
    lead = rng.choice([0, 0, 3, 16])
    lead -= sum(min(s, 0) * max(n - 1, 0) for s, n in zip(strides, lengths, strict=True))
    return {"strides": tuple(strides), "offset": lead, "indices": indices}


def _candidate(rng, name, in_place):
    places = rng.choice([0, 1, 2, 3, 5, 9, 9, 14])
    shape = (places, *(rng.choice([1, 2, 3, 4]) for _ in range(rng.randrange(4))))
    itemsize, is_fill = rng.choice([1, 2, 3, 8]), not in_place and rng.random() < 0.25
    listed = "dst" if is_fill else rng.choice(["dst", "src", "dst src"] + [""] * in_place)
    pool = range(places + rng.choice([0, 0, 7]))
    lists = {"dst": rng.sample(pool, places), "src": rng.choices(pool, k=places)}
    padding = rng.choice([0, 0, 0.3, 0.9])
    for key, entries in lists.items():
        entries = sorted(entries) if rng.random() < 0.2 else entries
        lists[key] = [-1 if rng.random() < padding else i for i in entries]
    dst, src = (
        _side(rng, shape, itemsize, lists[key] if key in listed else None, key == "dst")
        for key in ("dst", "src")
    )
    if is_fill:
        return Pattern(name, "fill", shape, itemsize, Side(**dst), value=default_value(itemsize))
    apart = Pattern(name, "copy", shape, itemsize, Side(**dst), Side(**src))
    if not in_place:
        return apart
    written, read = (set(byte_offsets(apart, side).ravel()) for side in (apart.dst, apart.src))
    shift = next(k for k in range(1 << 20) if written.isdisjoint(k + at for at in read))
    src |= {"offset": src["offset"] + shift, "buffer": "dst"}  # as near as it can lie
    return Pattern(name, "copy", shape, itemsize, Side(**dst), Side(**src))


def small_patterns(count, seed=0):
    """Every third has both sides in one buffer."""
    return [_candidate(Random(f"{seed}/{k}"), f"small-{k}", k % 3 == 2) for k in range(count)]
