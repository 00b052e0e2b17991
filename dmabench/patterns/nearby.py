"""Patterns that differ little from a given one, and what the difference is."""

import json
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from dmabench.patterns.building import pool_shape
from dmabench.patterns.edits import (
    Edit,
    in_two_buffers,
    laid_out,
    resized,
    valid,
    with_itemsize,
    with_other_op,
    with_side,
    with_stride,
)
from dmabench.patterns.indices import Indices
from dmabench.patterns.list_edits import fewer_places, plainer_lists
from dmabench.patterns.model import (
    MEMORY_KINDS,
    Pattern,
    default_value,
    packed_strides,
    sides,
)

_UNITS = (2, 4, 8, 16, 256)
_WHOLESALE = 0.4  # another element size changes every alignment at once
_DEGENERATE = 2  # a twin that passes by moving nothing, or by losing an axis, says less

_LONGEST_SHOWN = 12  # indices

_Field = str | int | tuple[int, ...] | Indices | None


def nearby(pattern: Pattern) -> list[Pattern]:
    """The valid patterns that are one change away, from the nearest."""
    edits = (*_other_forms(pattern), *_other_places(pattern), *_other_strides(pattern))
    edits += (*plainer_lists(pattern), *fewer_places(pattern), partial(in_two_buffers, pattern))
    found = dict.fromkeys(one for one in valid(edits) if one != pattern)
    return sorted(found, key=partial(distance, pattern))


def distance(pattern: Pattern, other: Pattern) -> float:
    """About 1 for each number or word that differs, and more the more it does."""
    total = 0.0
    for key, (own, others) in _differing(pattern, other).items():
        if isinstance(own, int) and isinstance(others, int):
            total += _apart(own, others) + (_WHOLESALE if key == "itemsize" else 0)
        elif isinstance(own, tuple) and isinstance(others, tuple) and len(own) == len(others):
            total += sum(map(_apart, own, others))
            nothing = {0, 1} if key == "shape" else {0}
            if any(b in nothing and a > b for a, b in zip(map(abs, own), others, strict=True)):
                total += _DEGENERATE
        elif isinstance(own, Indices) and isinstance(others, Indices) and len(own) == len(others):
            places = np.flatnonzero(own.array != others.array)
            total += _apart(own[places[0]], others[places[0]]) if len(places) == 1 else 1.4
        else:
            total += 5 if key == "op" else 1.5
    return total


def difference(pattern: Pattern, other: Pattern) -> str:
    """What `other` has in place of what `pattern` has, with the keys of a pattern file."""
    return "; ".join(
        f"no {key}" if others is None else f"{key} = {_text(others)}, not {_text(own)}"
        for key, (own, others) in _differing(pattern, other).items()
    )


def _text(field: _Field) -> str:
    if not isinstance(field, Indices):
        return "absent" if field is None else json.dumps(field)
    if len(field) <= _LONGEST_SHOWN:
        return str(field[:])
    if field.seeded:
        return f"{{ seed = {field.seeded.seed}, below = {field.seeded.below} }}"
    half = _LONGEST_SHOWN // 2
    return f"{str(field[:half])[:-1]}, ..., {str(field[-half:])[1:]}"


def _apart(number: int, other: int) -> float:
    if number == other:
        return 0
    return 1 + abs(abs(number) - abs(other)) / max(abs(number), abs(other)) / 2


def _differing(pattern: Pattern, other: Pattern) -> dict[str, tuple[_Field, _Field]]:
    own, others = _fields(pattern), _fields(other)
    if pattern.itemsize != other.itemsize:
        own.pop("value", None)  # it has to differ
    for key in ("src.indices", "dst.indices"):
        whole, cut = own.get(key), others.get(key)
        if isinstance(whole, Indices) and isinstance(cut, Indices) and whole.first(len(cut)) == cut:
            del own[key]  # the shape says it all
    return {key: (own[key], others[key]) for key in own if own[key] != others.get(key, own[key])}


def _fields(pattern: Pattern) -> dict[str, _Field]:
    fields: dict[str, _Field] = {"op": pattern.op, "shape": pattern.shape}
    fields["itemsize"] = pattern.itemsize
    for key, side in sides(pattern).items():
        fields |= {f"{key}.{name}": value for name, value in vars(side).items()}
    if pattern.value:
        fields["value"] = pattern.value.hex()
    return fields


def _rounded(number: int, unit: int) -> tuple[int, int]:
    """Up and down to a multiple of the unit."""
    return number + -number % unit, number - number % unit


def _other_forms(pattern: Pattern) -> Iterator[Edit]:
    size = pattern.itemsize
    for axis, length in enumerate(pattern.shape):
        for other in (length - 1, length + 1, length // 2, *_rounded(length, 16), None):
            yield partial(resized, pattern, axis, other)
    for other in {size - 1, size + 1, size // 2, 2 * size, 1, 4} - {0}:
        yield partial(with_itemsize, pattern, other, scaled=False)
        yield partial(with_itemsize, pattern, other)
    if value := pattern.value:
        low = bytes(byte & 0x7F for byte in value)
        for other_value in (low, default_value(size), value[:1] * size, bytes(size)):
            yield partial(replace, pattern, value=other_value)
    yield partial(with_other_op, pattern)


def _other_places(pattern: Pattern) -> Iterator[Edit]:
    for key, side in sides(pattern).items():
        aligned = [
            one for unit in (pattern.itemsize, *_UNITS) for one in _rounded(side.offset, unit)
        ]
        for offset in (*aligned, side.offset - 1, side.offset + 1, side.offset + pattern.itemsize):
            yield partial(with_side, pattern, key, replace(side, offset=offset))
        for memory in MEMORY_KINDS:
            yield partial(with_side, pattern, key, replace(side, memory=memory))


def _other_strides(pattern: Pattern) -> Iterator[Edit]:
    shape, size = pattern.shape, pattern.itemsize
    for key, side in sides(pattern).items():
        packed = packed_strides(pool_shape(shape, side.indices), size)
        yield partial(
            with_side, pattern, key, laid_out(pattern, side, lead=side.offset, strides=packed)
        )
        for axis, stride in enumerate(side.strides):
            inner = [k for k, other in enumerate(side.strides) if 0 < abs(other) < abs(stride)]
            units = [abs(side.strides[k]) for k in inner] + [size, *_UNITS]
            others = [one for unit in units for one in _rounded(stride, unit)]
            others += [
                abs(other) * length for other, length in zip(side.strides, shape, strict=True)
            ]
            for other in dict.fromkeys((-stride, *others, packed[axis], stride - 1, stride + 1)):
                yield partial(with_stride, pattern, key, axis, other)
