"""Turns cells, from a line of a trace or a call of `job.record`, into a ledger entry."""

import operator
import re
import reprlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from dmabench._native import ABSENT, ENTRY_COLUMNS, bad_cell, read_plain_cells

# Each column, in the order that Ledger.record takes them, and what an empty cell there means.
COLUMNS: dict[str, Any] = dict.fromkeys(ENTRY_COLUMNS, ABSENT) | {
    "rows": 1,
    "planes": 1,
    "value": b"",
}
_PLACES = {name: place for place, name in enumerate(COLUMNS)}
_NUMBER_PLACES = _PLACES | {"value": -1}
_EMPTY_ENTRY = list(COLUMNS.values())
_LARGEST = (1 << 63) - 1  # larger numbers are as wrong as this one

# Accepts 1024.0, which data frames write in a column with empty cells. Refuses 1.000, where the
# point could be a thousands separator.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:[.,]00?)?|([+-]?0[xX][0-9a-fA-F]+)")


class CellError(ValueError):
    """A cell that cannot be read, or that is empty where it is needed."""

    def __init__(self, column: str, problem: str) -> None:
        super().__init__(f"{column}: {problem}")
        self.column, self.problem = column, problem


class EntryReader:
    """Reads rows of a table as ledger entries: lists in the order of COLUMNS."""

    def __init__(self) -> None:
        self._names: list[str] = []
        self._places: list[int | None] = []

    def expect(self, names: Iterable[str]) -> None:
        """Sets the names of the table's columns. Unknown ones are ignored."""
        self._names = list(names)
        self._places = [_NUMBER_PLACES.get(name) for name in self._names]

    def entry(self, cells: list[Any]) -> list[Any]:
        entry = _EMPTY_ENTRY.copy()
        for k in read_plain_cells(entry, cells, self._places):
            name = self._names[k]
            entry[_PLACES[name]] = _read(name, cells[k])
        if column_and_problem := bad_cell(entry):
            raise CellError(*column_and_problem)
        return entry

    def from_arguments(self, cells: Mapping[str, Any]) -> list[Any]:
        if list(cells) != self._names:
            if unknown := cells.keys() - COLUMNS:
                raise CellError(min(unknown), f"is not one of the columns {', '.join(COLUMNS)}")
            self.expect(cells)
        return self.entry(list(cells.values()))


def _read(column: str, cell: Any) -> Any:
    if isinstance(cell, str):
        cell = cell.strip() or None
    if cell is None:
        return COLUMNS[column]
    if column == "value":
        return _bytes(cell)
    try:
        return max(min(_number(column, cell), _LARGEST), -_LARGEST)
    except CellError:
        if column != "slice":
            raise
        return hash(str(cell))  # any name will do for a slice


def _number(column: str, cell: Any) -> int:
    if isinstance(cell, str):
        if len(cell) < 1000 and (match := _WHOLE_NUMBER.fullmatch(cell)):
            return int(match[1]) if match[1] else int(match[2], 16)
    elif isinstance(cell, float):
        if cell.is_integer():
            return int(cell)
    elif not isinstance(cell, bool):
        with suppress(TypeError):
            return operator.index(cell)
    raise CellError(
        column, f"{reprlib.repr(cell)} is not a whole number in plain digits, or in hex with 0x"
    )


def _bytes(cell: Any) -> bytes:
    if isinstance(cell, bytes | bytearray | memoryview):
        return bytes(cell)
    text = "0" if cell == 0 else cell.lower() if isinstance(cell, str) else "not hex"
    digits = text.removeprefix("0x")
    try:
        value = bytes.fromhex(digits.zfill(2))
    except ValueError:
        raise CellError(
            "value", f"{reprlib.repr(cell)} is not bytes as pairs of hex digits"
        ) from None
    if digits != text and value != value[::-1]:
        raise CellError(
            "value",
            f"{reprlib.repr(cell)} could be in either byte order; use memory order, with no 0x",
        )
    return value
