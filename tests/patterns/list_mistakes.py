"""The mistakes of real paged engines, each as a change to the lists that an engine follows.

A mistake takes a pattern and its two lists, the destination's first, and gives two other lists.
"""

import numpy as np


def lists_of(one):
    places = np.arange(one.shape[0])
    both = (one.dst, one.src)
    return [side.indices.array if side and side.indices is not None else places for side in both]


def moving(to, of):
    moves = (to != -1) & (of != -1)
    return to[moves], of[moves]


def shows(mistake, one):
    """Whether it writes another block, or from another source. That is what the checks then see."""

    def moves(lists):
        to, of = moving(*lists)
        order = to.argsort()
        return [to[order], of[order]] if one.src else [np.unique(to)]

    right = lists_of(one)
    wrong = list(mistake(one, *right))
    is_same = all(map(np.array_equal, wrong, right))
    return not (is_same or np.array_equal(moves(wrong), moves(right)))


def _merging(looks_like_a_run):
    def mistake(_, *lists):
        lists = moving(*lists)
        if len(lists[0]) and all(map(looks_like_a_run, lists)):
            return [entries.min() + np.arange(len(entries)) for entries in lists]
        return lists

    return mistake


def _caching(key_of):
    tables = {}

    def mistake(one, *lists):
        layout = [(s.strides, s.offset, s.indices is None) for s in (one.dst, one.src) if s]
        return tables.setdefault(repr((one.shape, layout, *map(key_of, lists))), lists)

    return mistake


def _clamping(side, start):
    def mistake(_, *lists):
        lists = [entries.copy() for entries in lists]
        lists[side][start:] = lists[side][start:].clip(0)
        return lists

    return mistake


def _narrowing(side, dtype, scale=lambda _stride, _itemsize: 1):
    """Loses the places whose index, times the scale, does not fit in the type."""

    def mistake(one, *lists):
        lists = moving(*lists)
        stride = abs((one.dst, one.src or one.dst)[side].strides[0])
        numbers = lists[side] * scale(stride, one.itemsize)
        return [entries[numbers.astype(dtype).astype(np.int64) == numbers] for entries in lists]

    return mistake


def _in_whole_batches(size):
    return lambda _, *lists: [entries[: len(entries) // size * size or None] for entries in lists]


def _until_padding(_, to, of):
    length = np.append((to == -1) | (of == -1), True).argmax()
    return to[:length], of[:length]


def _sources_once_each(_, *lists):
    to, of = moving(*lists)
    first = np.unique(of, return_index=True)[1]
    return to[first], of[first]


def on_side(side):
    """The mistakes in the destination's list (0) or the source's (1)."""
    return {
        "padding is 0": _clamping(side, 0),
        "padding is 0 past a block's threads": _clamping(side, 1024),
        **{dtype: _narrowing(side, dtype) for dtype in ("uint8", "int16", "uint16", "float32")},
        "bytes in uint32": _narrowing(side, "uint32", lambda stride, _: stride),
        "elements in int32": _narrowing(side, "int32", lambda stride, size: stride // size),
        **({"repeats dropped": _sources_once_each} if side else {}),
    }


def in_any_list():
    """New ones each time, since some remember."""
    return {
        "unpermuted": lambda _, *lists: [np.arange(len(entries)) for entries in lists],
        "merged by its ends": _merging(lambda own: own[-1] - own[0] == len(own) - 1),
        "merged by its start": _merging(
            lambda own: len(own) > 1024 and (np.diff(own[:1024]) == 1).all()
        ),
        "0 is padding": lambda _, *lists: [np.where(own > 0, own, -1) for own in lists],
        "padding ends the list": _until_padding,
        **{f"whole batches of {size}": _in_whole_batches(size) for size in (32, 1024, 65_535)},
        "stale by its length": _caching(len),
        "stale by its sum": _caching(np.sum),
        "stale by its start and its end": _caching(
            lambda own: own[:512].tobytes() + own[-512:].tobytes()
        ),
    }


IN_COPIES = {
    "swapped": lambda _, to, of: (of, to),
    "sorted apart": lambda _, *lists: map(np.sort, moving(*lists)),
    "merged by its range": _merging(lambda own: np.ptp(own) == len(own) - 1),
    "merged either way": _merging(lambda own: (abs(np.diff(own)) == 1).all()),
}
