"""Streams the rows of a trace: CSV as people save it, or JSON Lines."""

import csv
import io
import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from dmabench.errors import InputError
from dmabench.storage import encoding_of
from dmabench.verify.cells import COLUMNS, CellError, RowReader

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
        self.line_number = self.title_lines = 0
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
        lines = iter(partial(text.readline, MAX_LINE_CHARACTERS), "")
        for self.line_number, line in enumerate(lines, 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise self.error(f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
            yield line

    def _any_rows(self, lines: Iterator[str]) -> Iterator[list[Any]]:
        for line in lines:
            if line.lstrip().startswith("{"):
                return self._json_rows(chain([line], lines))
            for delimiter in _DELIMITERS:
                headings = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
                names = [_column_name(heading) for heading in headings]
                if "dst_offset" in names and "bytes" in names:
                    return self._csv_rows(lines, delimiter, names)
            if '"dst_offset":' in line.casefold().replace(" ", ""):
                raise self.error("column 1: is not one JSON object")
            self.title_lines += bool(line.strip())
            if self.title_lines > _MAX_TITLE_LINES:
                break
        if not self.title_lines:
            return iter(())  # JSON Lines with no rows
        raise InputError(
            f"{self.path}: found no header with the columns dst_offset and bytes, and no JSON Lines"
        )

    def _expect(self, names: list[str]) -> None:
        for name in names:
            if name in COLUMNS and names.count(name) > 1:
                raise self.error(f"column {name}: is there twice")
            (self.columns if name in COLUMNS else self.ignored).add(name)
        self._reader.expect(names)

    def _csv_rows(
        self, lines: Iterator[str], delimiter: str, names: list[str]
    ) -> Iterator[list[Any]]:
        self._expect(names)
        self._column_numbers = {name: k + 1 for k, name in enumerate(names)}
        width, row = len(names), self._reader.row

        def is_filler(cells: list[str]) -> bool:
            """Neither a label such as #12, nor a spreadsheet's #VALUE!, is a comment."""
            if cells and cells[0].startswith("#"):
                return len(cells) == 1 or (names[0] in COLUMNS and cells[0].startswith("# "))
            return not any(map(str.strip, cells))

        for cells in csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True):
            if not (cells and cells[0].isalnum()) and is_filler(cells):
                continue
            if len(cells) > width and any(map(str.strip, cells[width:])):
                raise self.error(f"column {width + 1}: the header has only {width} columns")
            yield row(cells)

    def _json_rows(self, lines: Iterator[str]) -> Iterator[list[Any]]:
        decode, row = json.JSONDecoder().raw_decode, self._reader.row
        keys: list[str] = []
        for line in lines:
            if not (text := line.strip()):
                continue
            try:
                cells, end = decode(text)
            except (ValueError, RecursionError) as error:
                where = f"column {line.index(text) + getattr(error, 'colno', 1)}"
                raise self.error(f"{where}: is not JSON: {getattr(error, 'msg', error)}") from None
            if end < len(text) or not isinstance(cells, dict):
                raise self.error("column 1: is not one JSON object")
            if [*cells] != keys:
                keys = [*cells]
                self._expect([_column_name(key) for key in keys])
            yield row([*cells.values()])
