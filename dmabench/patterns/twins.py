"""The catalogue's near-identical patterns, which catch a plan cache whose key omits something.

Each pattern of a chain differs from the one before it in exactly one thing. Numbers only grow, so
that the earlier plan stays inside the later buffers and shows as wrong bytes. Most grow by a
multiple of 256, so that a key which holds only their alignment does not change.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace

from dmabench.patterns.building import copy_of, fill_of
from dmabench.patterns.model import Pattern, Side, sides

_Change = Callable[[Pattern], Pattern]


def twins() -> list[Pattern]:
    rows = {
        "src-outer": _stride("src", 0, 256),
        "dst-outer": _stride("dst", 0, 256),
        "src-offset": _offset("src"),
        "dst-offset": _offset("dst"),
        "rows": _length(0, 4),
        "columns": _length(1, 4),
        "src-memory": _memory("src", "pinned"),
        "dst-memory": _memory("dst", "pinned"),
    }
    gather = {"src-inner": _stride("src", 1, 4), "dst-inner": _stride("dst", 1, 4)}
    gather["width"] = lambda pattern: replace(pattern, itemsize=2 * pattern.itemsize)
    line = {"src-stride": _stride("src", 0, 256), "dst-stride": _stride("dst", 0, 256)}
    box = {
        "src-middle": _stride("src", 1, 256),
        "dst-middle": _stride("dst", 1, 256),
        "src-outer": _stride("src", 0, 256),
        "dst-outer": _stride("dst", 0, 256),
    }
    deep = {
        f"{key}-{axis}": _stride(key, axis, 16) for axis in (3, 2, 1, 0) for key in ("src", "dst")
    }
    deep_strides = [8192, 2048, 256, 16]
    planes = {"dst-middle": _stride("dst", 1, 256), "dst-outer": _stride("dst", 0, 256)}
    flat = {"src-offset": _offset("src"), "dst-offset": _offset("dst"), "length": _length(0, 256)}
    first, last = {"first-byte": _value_byte(0)}, {"last-byte": _value_byte(-1)}
    fill = first | last
    fill |= {
        "dst-outer": _stride("dst", 0, 256),
        "dst-offset": _offset("dst"),
        "rows": _length(0, 4),
        "dst-inner": _stride("dst", 1, 8),
        "dst-memory": _memory("dst", "pinned"),
    }
    return [
        *_chain(copy_of("twin-rows", [6, 20], 4, [256, 4], [512, 4], 256, 256), rows),
        *_chain(copy_of("twin-gather", [6, 21], 2, [256, 6], [512, 6]), gather),
        *_chain(copy_of("twin-box", [3, 4, 48], 1, [4096, 256, 1], [2048, 256, 1]), box),
        *_chain(copy_of("twin-line", [21], 4, [12], [8]), line),
        *_chain(copy_of("twin-deep", [2, 3, 4, 5], 8, deep_strides, deep_strides), deep),
        *_chain(copy_of("twin-flat", [1003], 1, src_lead=256, dst_lead=256), flat),
        *_chain(fill_of("twin-fill-8b", [6, 14], 8, [256, 8], 256), fill),
        *_chain(fill_of("twin-fill-box", [3, 4, 20], 2, [4096, 256, 2]), planes),
        *_chain(fill_of("twin-fill-1b", [1003], 1), first),
        *_chain(fill_of("twin-fill-4b", [251], 4), last),
        *_chain(fill_of("twin-fill-16b", [63], 16), last),
    ]


def _chain(first: Pattern, changes: dict[str, _Change]) -> Iterator[Pattern]:
    yield (pattern := first)
    for name, change in changes.items():
        yield (pattern := replace(change(pattern), name=f"{first.name}-then-{name}"))


def _grown(numbers: tuple[int, ...], place: int, by: int) -> tuple[int, ...]:
    return (*numbers[:place], numbers[place] + by, *numbers[place + 1 :])


def _on_side(key: str, change: Callable[[Side], Side]) -> _Change:
    def changed(pattern: Pattern) -> Pattern:
        side = change(sides(pattern)[key])
        return replace(pattern, src=side) if key == "src" else replace(pattern, dst=side)

    return changed


def _stride(key: str, axis: int, by: int) -> _Change:
    return _on_side(key, lambda side: replace(side, strides=_grown(side.strides, axis, by)))


def _offset(key: str) -> _Change:
    return _on_side(key, lambda side: replace(side, offset=side.offset + 256))


def _memory(key: str, memory: str) -> _Change:
    return _on_side(key, lambda side: replace(side, memory=memory))


def _length(axis: int, by: int) -> _Change:
    return lambda pattern: replace(pattern, shape=_grown(pattern.shape, axis, by))


def _value_byte(place: int) -> _Change:
    def changed(pattern: Pattern) -> Pattern:
        value = bytearray(pattern.value or b"")
        value[place] ^= 0x10
        return replace(pattern, value=bytes(value))

    return changed
