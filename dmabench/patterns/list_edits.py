"""Single changes to a pattern's index lists, for shrinking it and for finding its twin."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dmabench.patterns.edits import Edit, laid_out, smaller, with_side, with_sides
from dmabench.patterns.indices import LEFT_OUT, Indices
from dmabench.patterns.model import Pattern, is_indexed, sides

_MAX_WRITTEN_OUT = 100_000  # entries: four such lists, of a pattern and its twin, fit in a file
_MAX_ONE_BY_ONE = 8


def fewer_places(pattern: Pattern) -> Iterator[Edit]:
    """Drops the first places, or any one of a few. A shorter axis 0 drops the last."""
    if is_indexed(pattern):
        length = pattern.shape[0]
        for kept in smaller(min(length, _MAX_WRITTEN_OUT)):
            yield partial(_with_places, pattern, range(length - kept, length))
        for dropped in range(length if length <= _MAX_ONE_BY_ONE else 0):
            yield partial(_with_places, pattern, [*range(dropped), *range(dropped + 1, length)])


def plainer_lists(pattern: Pattern) -> Iterator[Edit]:
    """No list; or one that is sorted, has no -1, or has lower indices."""
    for key, side in sides(pattern).items():
        if side.indices is None:
            continue
        yield partial(_with_list, pattern, key, None)
        if seeded := side.indices.seeded:
            for below in {len(side.indices), max(seeded.below // 2, len(side.indices))}:
                yield partial(_with_pool, pattern, key, seeded.seed, below)
        if len(side.indices) > _MAX_WRITTEN_OUT:
            continue
        entries, used = side.indices.array, side.indices.in_use
        padding = entries == LEFT_OUT
        ranks = np.unique(entries[~padding]).searchsorted(entries)
        for other in (
            np.sort(entries),
            np.where(padding, LEFT_OUT, ranks),
            np.where(padding, LEFT_OUT, entries - used.start),
            np.where(padding, used.stop - 1 + padding.cumsum(), entries),
        ):
            yield partial(_with_list, pattern, key, Indices(other))
        for place, index in enumerate(side.indices if len(entries) <= _MAX_ONE_BY_ONE else ()):
            for lower in {0, *smaller(max(index, 0))}:
                changed = [*side.indices[:place], lower, *side.indices[place + 1 :]]
                yield partial(_with_list, pattern, key, Indices(changed))


def _with_list(pattern: Pattern, key: str, indices: Indices | None) -> Pattern:
    side = sides(pattern)[key]
    return with_side(pattern, key, laid_out(pattern, side, indices=indices))


def _with_pool(pattern: Pattern, key: str, seed: int, below: int) -> Pattern:
    return _with_list(pattern, key, Indices.from_seed(seed, below, pattern.shape[0]))


def _with_places(pattern: Pattern, places: range | list[int]) -> Pattern:
    both = {
        key: replace(side, indices=Indices(side.indices.array[places])) if side.indices else side
        for key, side in sides(pattern).items()
    }
    return with_sides(pattern, both, shape=(len(places), *pattern.shape[1:]))
