"""Random patterns for `fuzz` whose two sides lie in one buffer."""

from contextlib import suppress
from dataclasses import replace
from random import Random

from dmabench.errors import InputError
from dmabench.patterns.building import ending_on_fence, from_sides, in_one_buffer, shifted
from dmabench.patterns.model import Pattern, Side, packed_strides, reached_offsets
from dmabench.patterns.randomised import huge_turn, random_itemsize, random_shape, random_side

_TRIES = 20


def random_in_place(seed: int, number: int) -> Pattern:
    rng = Random(f"in-place/{seed}/{number}")
    name, itemsize = f"fuzz-in-place-{seed}-{number}", random_itemsize(rng)
    shape = random_shape(rng, rng.choice((0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5)), itemsize)
    if huge_turn(number):
        near = Side(packed_strides(shape, itemsize))
        both = [near, shifted(near, (1 << 32) + rng.randrange(4096))]
        return in_one_buffer(name, shape, itemsize, *rng.sample(both, 2))
    if rng.random() < 0.6:
        pattern = _two_parts(name, rng, shape, itemsize)
    else:
        src, dst = (random_side(rng, shape, itemsize, is_source) for is_source in (True, False))
        pattern = brought_together(from_sides(name, shape, itemsize, src, dst), rng)
    return ending_on_fence(pattern) if rng.random() < 0.2 else pattern


def brought_together(pattern: Pattern, rng: Random) -> Pattern:
    """A copy with its two buffers made one. The sides interleave if a few tries find a way."""
    assert pattern.src
    src, dst = pattern.src, pattern.dst
    read, written = reached_offsets(pattern, src), reached_offsets(pattern, dst)

    def with_source_at(start: int) -> Pattern:
        room = max(-start, 0)
        both = shifted(src, start + room - read.start), shifted(dst, room)
        return in_one_buffer(pattern.name, pattern.shape, pattern.itemsize, *both)

    if not (read and written):
        return in_one_buffer(pattern.name, pattern.shape, pattern.itemsize, src, dst)
    before, after = written.start - len(read), written.stop
    for _ in range(rng.choice((0, _TRIES))):
        with suppress(InputError):
            return with_source_at(rng.randint(before, after))
    gap = rng.choice((0, 0, 1, rng.randrange(64)))
    return with_source_at(rng.choice((before - gap, after + gap)))


def _two_parts(name: str, rng: Random, shape: tuple[int, ...], itemsize: int) -> Pattern:
    """Two slices of one array, such as two fields or two faces. The source's may be turned."""
    count, axis = rng.choice((2, 2, 3, 5)), rng.randint(0, len(shape))
    whole = random_side(rng, (*shape[:axis], count, *shape[axis:]), itemsize, is_source=False)
    strides = list(whole.strides)
    step = strides.pop(axis)
    part = replace(whole, strides=tuple(strides))
    src, dst = (shifted(part, step * number) for number in rng.sample(range(count), 2))
    for turned, length in enumerate(shape):
        if rng.random() < 0.15:
            src = shifted(src, (length - 1) * strides[turned])
            strides[turned] *= rng.choice((-1, -1, 0))
    return in_one_buffer(name, shape, itemsize, replace(src, strides=tuple(strides)), dst)
