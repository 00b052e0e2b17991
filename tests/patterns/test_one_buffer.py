"""Whether the two sides of a pattern in one buffer share a byte."""

import re
from random import Random

import numpy as np
import pytest
from support import pattern

from dmabench.errors import InputError
from dmabench.patterns.building import from_sides, in_one_buffer
from dmabench.patterns.model import Side


def bytes_by_place(shape, itemsize, side, places):
    found = {place: set() for place in places}
    for first, *rest in np.ndindex(*shape):
        if first in found:
            index = first if side.indices is None else side.indices[first]
            start = side.offset + int(np.dot([index, *rest], side.strides))
            found[first].update(range(start, start + itemsize))
    return found


def test_sharing_is_decided_as_by_listing_every_byte():
    rng, outcomes = Random(1), []
    while len(outcomes) < 1500:
        shape = [rng.randint(1, 4) for _ in range(rng.randint(1, 3))]
        size, strides = rng.choice((1, 1, 2, 5)), [rng.randint(-60, 60) for _ in shape]
        src, dst = (
            Side(
                tuple(rng.choice((one, one, -one, rng.randint(-20, 20))) for one in strides),
                800 + rng.randrange(30),
                indices=rng.choice((None, rng.sample(range(-1, 7), shape[0]))),
            )
            for _ in "sd"
        )
        try:
            from_sides("apart", shape, size, src, dst)
        except InputError:
            continue
        lists = [side.indices for side in (src, dst) if side.indices]
        places = [place for place in range(shape[0]) if all(one[place] >= 0 for one in lists)]
        read, written = (bytes_by_place(shape, size, side, places) for side in (src, dst))
        outcomes.append(any(read[one] & written[other] for one in places for other in places))
        if not outcomes[-1]:
            in_one_buffer("together", shape, size, src, dst)
            continue
        with pytest.raises(InputError, match="share a byte") as error:
            in_one_buffer("together", shape, size, src, dst)
        if lists:
            one, other = map(int, re.findall(r"(?:\[|place )(\d+)", str(error.value)))
            assert read[one] & written[other]
    assert 200 < sum(outcomes) < 1300


def in_one(shape, src, dst, itemsize=1):
    return pattern(shape=shape, itemsize=itemsize, src=src | {"buffer": "dst"}, dst=dst)


@pytest.mark.parametrize(
    ("shape", "src", "dst", "apart", "sharing"),
    [
        ([10**12], [6], [4], 1, 2),
        ([10**4, 10**4, 8], [10**6, 16, 1], [10**6, 16, 1], 8, 7),
        ([10**6, 10**6], [1, 2 * 10**6], [2 * 10**6, 1], 10**6, 10**6 - 1),
    ],
)
def test_huge_strided_sides_are_decided_exactly(shape, src, dst, apart, sharing):
    assert in_one(shape, {"strides": src, "offset": apart}, {"strides": dst}).src.offset == apart
    with pytest.raises(InputError, match="the source and the destination share a byte"):
        in_one(shape, {"strides": src, "offset": sharing}, {"strides": dst})


@pytest.mark.parametrize(
    "strides", [[4096, 1 << 30, 1], [80 * 4096, 4096, 1], [2, 1 << 40, 1 << 20]]
)
def test_long_lists_in_one_pool_are_decided_exactly(strides):
    blocks = np.random.default_rng(1).permutation(200_000)
    src, dst = blocks[:100_000], blocks[100_000:]

    def moved():
        both = (Side(tuple(strides), indices=one) for one in (src, dst))
        return in_one_buffer("move", [len(src), 80, 4096], 1, *both)

    assert moved().src.indices[-1] == src[-1]
    src[77_777] = dst[5]
    with pytest.raises(InputError, match=rf"src.indices\[77777\] = {dst[5]} and dst.indices\[5\]"):
        moved()


@pytest.mark.parametrize("indices", [None, [0, 1]])
def test_sides_that_would_take_too_long_to_decide_are_refused(indices):
    """Whether some of these strides add up to the offset is a subset-sum problem."""
    rng = Random(2)
    strides = [rng.randrange(1 << 43, 1 << 44) for _ in range(32)]
    src = {"strides": strides, "indices": indices}
    dst = {"strides": [9 << axis >> 1 for axis in range(32)], "offset": sum(strides) // 2}
    with pytest.raises(InputError, match="too intricately"):
        in_one([2] * 32, src, dst)


def test_the_source_is_in_the_destinations_kind_of_memory():
    assert in_one([4], {"offset": 4}, {"memory": "pinned"}).src.memory == "pinned"
    with pytest.raises(InputError, match=r"src\.memory: is pinned, but .* dst\.memory is device"):
        in_one([4], {"offset": 4, "memory": "pinned"}, {})
