"""Streams the rows of a trace: CSV as people save it, or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from itertools import chain
from pathlib import Path
from typing import Any

from dmabench.errors import InputError
from dmabench.storage import encoding_of
from dmabench.verify.cells import COLUMNS, LARGEST, PLACES, CellError, RowReader, check_row

MAX_LINE_CHARACTERS = 1 << 20
_MAX_TITLE_LINES = 100
_DELIMITERS = ",;\t"


@lru_cache(maxsize=1024)
def _column_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip("#\ufeff \t\xa0").casefold())


class TraceFile:
    """`columns` and `ignored` are complete once the rows have been read."""

    def __init__(self, path: Path) -> None:
        self.columns: set[str] = set()
        self.ignored: set[str] = set()
        self.line_number = 0
        self.path = path
        self._reader = RowReader()
        self._column_numbers: dict[str, int] = {}

    def rows(self) -> Iterator[list[Any]]:
        try:
            with self.path.open("rb") as raw:
                # Bytes of another encoding can only be in a title or an extra column.
                text = io.TextIOWrapper(raw, encoding_of(raw.peek(2)), errors="replace")
                yield from self._any_rows(self._lines(text))
        except OSError as error:
            raise InputError(f"{self.path}: {error.strerror}") from None
        except CellError as error:
            number = self._column_numbers.get(error.column)
            column = f"{number} ({error.column})" if number else error.column
            raise self.error(f"column {column}: {error.problem}") from None
        except csv.Error as error:
            raise self.error(str(error)) from None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.path}: line {self.line_number}, {problem}")

    def _lines(self, text: io.TextIOWrapper) -> Iterator[str]:
        while line := text.readline(MAX_LINE_CHARACTERS):
            self.line_number += 1
            if len(line) == MAX_LINE_CHARACTERS:
                raise self.error(f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
            yield line

    def _any_rows(self, lines: Iterator[str]) -> Iterator[list[Any]]:
        titles = 0
        for line in lines:
            if line.lstrip().startswith("{"):
                return self._json_rows(chain([line], lines))
            for delimiter in _DELIMITERS:
                headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                names = [_column_name(heading) for heading in headings]
                if "dst_offset" in names and "bytes" in names:
                    return self._csv_rows(lines, delimiter, names)
            titles += bool(line.strip())
            if titles > _MAX_TITLE_LINES:
                break
        raise InputError(
            f"{self.path}: found no header with the columns dst_offset and bytes, and no JSON Lines"
        )

    def _note_columns(self, names: Iterable[str]) -> None:
        seen = set()
        for name in names:
            if name in seen and name in COLUMNS:
                raise self.error(f"column {name}: is there twice")
            seen.add(name)
            (self.columns if name in COLUMNS else self.ignored).add(name)

    def _csv_rows(
        self, lines: Iterator[str], delimiter: str, names: list[str]
    ) -> Iterator[list[Any]]:
        self._note_columns(names)
        self._column_numbers = {name: k + 1 for k, name in enumerate(names)}
        used = [
            (k, name, PLACES[name], name not in ("slice", "value"))
            for k, name in enumerate(names)
            if name in COLUMNS
        ]
        width, read = len(names), self._reader.read

        def is_comment(cells: list[str]) -> bool:
            """Neither a label such as #12, nor a spreadsheet's #VALUE!, is a comment."""
            return len(cells) == 1 or (names[0] in COLUMNS and cells[0][:2] == "# ")

        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if not any(map(str.strip, cells)) or (cells[0][:1] == "#" and is_comment(cells)):
                continue
            if len(cells) != width:
                if "".join(cells[width:]).strip():
                    raise self.error(f"column {width + 1}: the header has only {width} columns")
                cells += [""] * (width - len(cells))
            row = self._reader.empty_row()
            for k, name, place, is_number in used:
                cell = cells[k]
                if is_number and cell.isdecimal() and len(cell) < 19:
                    row[place] = int(cell)
                elif cell:
                    row[place] = read(name, cell)
            check_row(row)
            yield row

    def _json_rows(self, lines: Iterator[str]) -> Iterator[list[Any]]:
        decode, read = json.JSONDecoder().decode, self._reader.read
        keys: Any = None
        for line in lines:
            try:
                cells = decode(line)
            except (ValueError, RecursionError) as error:
                if not line.strip():
                    continue
                where = f"column {getattr(error, 'colno', 1)}"
                raise self.error(f"{where}: is not JSON: {getattr(error, 'msg', error)}") from None
            if not isinstance(cells, dict):
                raise self.error("column 1: is not a JSON object")
            if cells.keys() != keys:
                keys = cells.keys()
                names = {key: _column_name(key) for key in keys}
                self._note_columns(names.values())
                used = [
                    (key, name, PLACES[name], name not in ("slice", "value"))
                    for key, name in names.items()
                    if name in COLUMNS
                ]
            row = self._reader.empty_row()
            for key, name, place, is_number in used:
                cell = cells[key]
                is_plain = is_number and type(cell) is int and 0 <= cell <= LARGEST
                row[place] = cell if is_plain else read(name, cell)
            check_row(row)
            yield row
