"""Pattern files, in TOML or JSON."""

import difflib
import json
import operator
import os
import re
import reprlib
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from dmabench.errors import InputError
from dmabench.patterns.indices import MAX_LIST_LENGTH, Indices, Seeded
from dmabench.patterns.model import (
    Pattern,
    Side,
    check_dimensions,
    check_has_axis,
    default_value,
    packed_strides,
    sides,
)
from dmabench.storage import write_atomically

MAX_FILE_BYTES = 4 << 20
MAX_PATTERNS = 10_000
MAX_INDICES_IN_FILE = 1 << 26
_PATTERN_KEYS = ("name", "op", "shape", "itemsize", "src", "dst", "value", "min_gbps")
_SIDE_KEYS = ("strides", "offset", "memory", "indices", "buffer")
# Without spaces in their lists, as many of fuzz's patterns as a file may hold do fit in one.
_TIGHT, _LONGEST_SPACED = (",", ":"), 16

# tomllib's memory grows with the square of a key's parts, and by 1 KB for each new table.
# No file of valid patterns reaches these limits.
MAX_KEY_PARTS = 8
MAX_DIFFERENT_KEYS = 200
MAX_KEY_PARTS_IN_FILE = 50 * MAX_PATTERNS
MAX_WORD_CHARACTERS = 1000

# Closing quotes are optional, so that an open string is not scanned again from each quote in it.
_KEY_PART = re.compile(r"""[\w-]+|"(?:[^"\\\n]+|\\.)*+"?|'[^'\n]*'?""")
_TOML_TOKEN = re.compile(
    rf"""
      \#.*
    | "{{3}} (?: [^"\\]+ | \\[\s\S] | "(?!"") )*+ "{{0,5}}
    | '{{3}} (?: [^']+ | '(?!'') )*+ '{{0,5}}
    | (?P<header> ^[ \t]* \[\[? [ \t]* )? (?!"{{3}}|'{{3}})
      (?P<parts> (?:{_KEY_PART.pattern})
        (?: [ \t]*\.[ \t]* (?:{_KEY_PART.pattern}) ){{0,{MAX_KEY_PARTS}}} )
      (?P<assigned> [ \t]*= )?
    """,
    re.VERBOSE | re.MULTILINE,
)


def load(path: str | os.PathLike[str]) -> list[Pattern]:
    """The patterns of a TOML or JSON file. Any fault in it raises a one-line ValueError."""
    try:
        with Path(path).open("rb") as file:
            content = file.read(MAX_FILE_BYTES + 1)
        return parse(content)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None


def save(path: str | os.PathLike[str], patterns: Iterable[Pattern]) -> None:
    """Writes a pattern file: JSON if the name ends in .json, else TOML."""
    write_atomically(Path(path), content_of(path, patterns))


def content_of(path: str | os.PathLike[str], patterns: Iterable[Pattern]) -> bytes:
    """What `save` writes. It refuses what would not load again, such as one name twice."""
    tables = [_table_of(pattern) for pattern in patterns]
    if Path(path).suffix.lower() == ".json":
        text = _json({"pattern": tables}, _TIGHT) + "\n"
    else:
        text = "\n".join(map(_toml, tables))
    try:
        parse(content := text.encode())
    except InputError as error:
        raise InputError(f"{path}: is not written, as it would not load: {error}") from None
    return content


def as_toml(pattern: Pattern) -> str:
    return _toml(_table_of(pattern))


def parse(content: bytes) -> list[Pattern]:
    tables = _checked_table(_document(content), ("pattern",)).get("pattern")
    if not isinstance(tables, list) or not tables:
        raise InputError("pattern: the file must have at least one [[pattern]]")
    if len(tables) > MAX_PATTERNS:
        raise InputError(f"has {len(tables):,} patterns, and the limit is {MAX_PATTERNS:,}")
    if (total := sum(map(_indices_in, tables))) > MAX_INDICES_IN_FILE:
        raise InputError(
            f"has {total:,} indices in all its lists, and the limit is {MAX_INDICES_IN_FILE:,}"
        )
    patterns: dict[str, Pattern] = {}
    for number, table in enumerate(tables, 1):
        name = table.get("name") if isinstance(table, dict) else None
        try:
            pattern = _pattern(table)
            if patterns.setdefault(pattern.name, pattern) is not pattern:
                raise InputError("name: an earlier pattern has this name too")
        except InputError as error:
            label = repr(name[:80]) if isinstance(name, str) else f"number {number}"
            raise InputError(f"pattern {label}: {error}") from None
    return list(patterns.values())


def _indices_in(table: object) -> int:
    """How many indices a pattern asks for, before any is drawn. Its faults are found later."""
    match table:
        case {"shape": [int() | float() as length, *_], **rest} if 0 < length <= MAX_LIST_LENGTH:
            both = [rest.get(key) for key in ("src", "dst")]
            listed = [side for side in both if isinstance(side, dict) and "indices" in side]
            return int(length) * len(listed)
    return 0


def _document(content: bytes) -> object:
    if len(content) > MAX_FILE_BYTES:
        hint = "; a long list can be given as { seed, below }" if b"indices" in content else ""
        raise InputError(f"is larger than the limit of {MAX_FILE_BYTES >> 20} MiB{hint}")
    try:
        text = re.sub("\r\n?", "\n", content.decode(json.detect_encoding(content)))
    except UnicodeError:
        raise InputError("is not UTF-8 or UTF-16 text; save it as UTF-8") from None
    is_json = re.match(r"\s*(\{|\[\s*\{|/[/*])", text)  # it has no comments, but people add them
    if not is_json:
        _check_toml_limits(text)
    try:
        return json.loads(text, object_pairs_hook=_once_each) if is_json else tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        problem = "it is nested too deeply" if isinstance(error, RecursionError) else error
        raise InputError(f"is not valid {'JSON' if is_json else 'TOML'}: {problem}") from None


def _check_toml_limits(text: str) -> None:
    """Refuses keys and numbers that would cost tomllib too much. Strings and comments are free."""
    keys: set[tuple[str, ...]] = set()
    parts_in_file = 0
    for token in _TOML_TOKEN.finditer(text):
        if not token["parts"]:
            continue
        parts = tuple(_KEY_PART.findall(token["parts"]))
        if token["header"] or token["assigned"]:
            keys.add(parts)
            parts_in_file += len(parts)
        if len(parts) > MAX_KEY_PARTS:
            limit = f"{MAX_KEY_PARTS} dotted parts in a key"
        elif len(keys) > MAX_DIFFERENT_KEYS:
            limit = f"{MAX_DIFFERENT_KEYS} different keys in a file"
        elif parts_in_file > MAX_KEY_PARTS_IN_FILE:
            limit = f"{MAX_KEY_PARTS_IN_FILE:,} keys in a file, counting each dotted part"
        elif any(len(part) > MAX_WORD_CHARACTERS and part[0] not in "\"'" for part in parts):
            limit = f"{MAX_WORD_CHARACTERS:,} characters in a number or an unquoted key"
        else:
            continue
        line = text.count("\n", 0, token.start()) + 1
        raise InputError(f"line {line}: is past the limit of {limit}")


def _once_each(pairs: list[tuple[str, object]]) -> dict[str, object]:
    table: dict[str, object] = {}
    for key, value in pairs:
        if key in table:
            raise ValueError(f"the key {key!r} is given twice")
        table[key] = value
    return table


def _checked_table(given: object, known: Sequence[str], prefix: str = "") -> dict[str, Any]:
    if not isinstance(given, dict):
        place = f"{prefix[:-1]}: " if prefix else ""
        raise InputError(f"{place}must be a table with the keys {', '.join(known)}")
    for key in given:
        if key not in known:
            word = key[:80].lower()
            nearest = prefix + difflib.get_close_matches(word, known, 1, 0)[0]
            hint = f"did you mean {nearest!r}?"
            if "dst" in known and word in _SIDE_KEYS:
                hint = f"it belongs to a side, as in 'src.{word}'"
            raise InputError(f"unknown key {reprlib.repr(prefix + key)}; {hint}")
    return {key: value for key, value in given.items() if value is not None}


def _wrong_type(key: str, wanted: str, given: object) -> InputError:
    if given is None:
        return InputError(f"{key}: is missing; it must be {wanted}")
    return InputError(f"{key}: must be {wanted}, not {reprlib.repr(given)}")


def _text(key: str, given: object) -> str:
    if not isinstance(given, str):
        raise _wrong_type(key, "text in quotes", given)
    return given


def _whole(key: str, given: object) -> int:
    if isinstance(given, bool) or not isinstance(given, int | float) or given % 1 != 0:
        raise _wrong_type(key, "a whole number", given)
    return int(given)


def _integer(key: str, given: object) -> int:
    if abs(number := _whole(key, given)) >= 1 << 63:
        raise InputError(f"{key}: is past the limit of 1 PiB")
    return number


def _integers(key: str, given: object) -> tuple[int, ...]:
    if not isinstance(given, list):
        raise _wrong_type(key, "a list of whole numbers", given)
    return tuple(_integer(key, entry) for entry in given)


def _word(key: str, given: object) -> str:
    return _text(key, given).strip().lower()


def _side(key: str, given: object, shape: Sequence[int], itemsize: int, dst: Side | None) -> Side:
    """`dst` is the destination, once that has been read."""
    table = _checked_table(given, _SIDE_KEYS, f"{key}.")
    strides = packed_strides(shape, itemsize)
    buffer = _word(f"{key}.buffer", table["buffer"]) if "buffer" in table else None
    return Side(
        _integers(f"{key}.strides", table["strides"]) if "strides" in table else strides,
        _integer(f"{key}.offset", table.get("offset", 0)),
        _word(f"{key}.memory", table.get("memory", dst.memory if dst and buffer else "device")),
        _indices(key, table["indices"], shape) if "indices" in table else None,
        buffer,
    )


def _indices(key: str, given: object, shape: Sequence[int]) -> Indices:
    check_has_axis(key, shape)
    if isinstance(given, dict):
        given = _checked_table(given, Seeded._fields, f"{key}.indices.")
    try:
        if isinstance(given, dict):
            seed, below = (_whole(f"indices.{name}", given.get(name)) for name in Seeded._fields)
            return Indices.from_seed(seed, below, shape[0])
        if not isinstance(given, list):
            raise _wrong_type("indices", "a list of whole numbers, or { seed, below }", given)
        return Indices([int(one) if type(one) is float and one % 1 == 0 else one for one in given])
    except InputError as error:
        raise InputError(f"{key}.{error}") from None


def _value(given: object) -> bytes:
    try:
        return bytes.fromhex(_text("value", given))
    except ValueError:
        wanted = 'bytes in memory order as hex digits in quotes, with no 0x, such as "01ff"'
        raise _wrong_type("value", wanted, given) from None


def _speed(given: object) -> float:
    if isinstance(given, bool) or not isinstance(given, int | float) or abs(given) >= 1 << 63:
        raise _wrong_type("min_gbps", "a number of GB/s, with no quotes or unit", given)
    return given


def _pattern(given: object) -> Pattern:
    table = _checked_table(given, _PATTERN_KEYS)
    name = _text("name", table.get("name"))
    op = _word("op", table.get("op"))
    shape = _integers("shape", table.get("shape"))
    itemsize = _integer("itemsize", table.get("itemsize"))
    check_dimensions(shape, itemsize)
    dst, src = _side("dst", table.get("dst", {}), shape, itemsize, None), None
    if op == "copy" or "src" in table:
        src = _side("src", table.get("src", {}), shape, itemsize, dst)
    value = default_value(itemsize) if op == "fill" else None
    if "value" in table:
        value = _value(table["value"])
    min_gbps = _speed(table["min_gbps"]) if "min_gbps" in table else None
    return Pattern(name, op, shape, itemsize, dst, src, value, min_gbps)


def _table_of(pattern: Pattern) -> dict[str, Any]:
    table: dict[str, Any] = {key: getattr(pattern, key) for key in _PATTERN_KEYS[:4]}
    for key, side in sides(pattern).items():
        table[key] = {name: value for name, value in vars(side).items() if value is not None}
        if (indices := side.indices) is not None:
            table[key]["indices"] = indices.seeded._asdict() if indices.seeded else list(indices)
    if pattern.value is not None:
        table["value"] = pattern.value.hex()
    if pattern.min_gbps is not None:
        table["min_gbps"] = float(pattern.min_gbps)
    return table


def _json(value: object, separators: tuple[str, str] | None) -> str:
    # A pattern's numbers may be NumPy's integers, which json does not know.
    return json.dumps(value, ensure_ascii=False, separators=separators, default=operator.index)


def _toml(table: dict[str, Any]) -> str:
    # Numbers, lists and printable strings are written the same in JSON and TOML.
    def pair(key: str, value: Any) -> str:
        if isinstance(value, dict):
            return f"{key} = {{ {', '.join(pair(*item) for item in value.items())} }}"
        separators = _TIGHT if key == "indices" and len(value) > _LONGEST_SPACED else None
        return f"{key} = {_json(value, separators)}"

    return "\n".join(["[[pattern]]", *(pair(*item) for item in table.items()), ""])
