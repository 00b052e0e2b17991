"""Turns a row's cells, from a trace or from `job.record`, into what the ledger takes."""

import operator
import re
import reprlib
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from dmabench._native import ABSENT

# In the order that Ledger.record takes them, with what an empty cell means.
COLUMNS: dict[str, Any] = {
    "dst_offset": ABSENT,
    "src_offset": ABSENT,
    "bytes": ABSENT,
    "rows": 1,
    "dst_pitch": ABSENT,
    "src_pitch": ABSENT,
    "planes": 1,
    "dst_plane_pitch": ABSENT,
    "src_plane_pitch": ABSENT,
    "total_bytes": ABSENT,
    "slice": 0,
    "value": b"",
}
PLACES = {name: place for place, name in enumerate(COLUMNS)}
LARGEST = (1 << 63) - 1  # larger numbers are as wrong as this one

# Data frames write 1024.0 in a column with empty cells. Three zeros could be thousands.
_WHOLE_NUMBER = re.compile(r"([+-]?\d+)(?:[.,]00?)?|([+-]?0[xX][0-9a-fA-F]+)")


class CellError(ValueError):
    def __init__(self, column: str, problem: str) -> None:
        super().__init__(f"{column}: {problem}")
        self.column, self.problem = column, problem


class RowReader:
    """One for each ledger, because an empty slice cell continues the slice before it."""

    def __init__(self) -> None:
        self._slice_name: object = None
        self._empty_row = list(COLUMNS.values())
        self.empty_row = self._empty_row.copy

    def from_arguments(self, cells: Mapping[str, Any]) -> list[Any]:
        row = self.empty_row()
        for name, cell in cells.items():
            if name not in PLACES:
                raise CellError(name, f"is not one of the columns {', '.join(COLUMNS)}")
            row[PLACES[name]] = self.read(name, cell)
        check_row(row)
        return row

    def read(self, column: str, cell: Any) -> Any:
        if isinstance(cell, str):
            cell = cell.strip() or None
        if column == "slice":
            if cell is not None and cell != self._slice_name:
                self._slice_name = cell
                self._empty_row[PLACES["slice"]] += 1
            return self._empty_row[PLACES["slice"]]
        if cell is None:
            return COLUMNS[column]
        if column == "value":
            return _bytes(cell)
        return max(min(_number(column, cell), LARGEST), -LARGEST)


def check_row(row: list[Any]) -> None:
    dst, src, size, rows, dst_pitch, src_pitch, planes, dst_plane_pitch, src_plane_pitch = row[:9]
    if size > 0 and rows == planes == 1 and dst != ABSENT:
        return
    for column, count in (("bytes", size), ("rows", rows), ("planes", planes)):
        if count < 0:
            raise CellError(column, "is empty" if count == ABSENT else "cannot be negative")
    needed = {
        "dst_offset": (dst, True),
        "dst_pitch": (dst_pitch, rows > 1),
        "src_pitch": (src_pitch, rows > 1 and src != ABSENT),
        "dst_plane_pitch": (dst_plane_pitch, planes > 1),
        "src_plane_pitch": (src_plane_pitch, planes > 1 and src != ABSENT),
    }
    for column, (cell, is_needed) in needed.items():
        if is_needed and cell == ABSENT and size * rows * planes:
            raise CellError(column, "is empty, but this row needs it")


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
    with suppress(ValueError, AttributeError):
        return bytes.fromhex(cell.lower().removeprefix("0x"))
    raise CellError("value", f"{reprlib.repr(cell)} is not bytes as pairs of hex digits")
