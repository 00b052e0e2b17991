"""Reads a trace, an engine's log in CSV or JSON Lines, as a stream of ledger entries."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import chain
from pathlib import Path
from typing import Any

from dmabench.errors import InputError
from dmabench.verify.cells import COLUMNS, CellError, EntryReader

MAX_LINE_CHARACTERS = 1 << 20
MAX_LINES_WITH_NO_ROW = 2_000_000  # more than the empty rows that a spreadsheet can save
_MAX_TITLE_LINES = 100
_DELIMITERS = ",;\t"
_COMMENT_MARKS = ("#", "//")  # CSV has only the first, below its header

_NUMBER = re.compile(r"[+-]?\d[\d.,]*(e[+-]?\d+)?|[+-]?0x[\da-f]+", re.IGNORECASE)
_SPREADSHEET_ERROR = re.compile(
    r"#(N/A|NAME\?|GETTING_DATA"
    r"|(DIV/0|NULL|NUM|REF|VALUE|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR)!)",
    re.IGNORECASE,
)


@lru_cache(maxsize=1024)
def _column_name(heading: str) -> str:
    return re.sub(r"[\s_-]+", "_", heading.strip("#\ufeff \t\xa0").casefold())


def _split(line: str, delimiter: str) -> list[str]:
    """The cells of one line, whatever its quotes are like."""
    return next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])


def _is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip()))


def _may_be_error(cell: str) -> bool:
    """Whether a cell is like a spreadsheet's error in any language, or a narrow column's ####."""
    word = cell.strip()
    if _SPREADSHEET_ERROR.match(word):
        return True
    is_one_word = word.startswith("#") and len(word.split()) == 1
    return is_one_word and not _is_number(word[1:]) and (word.isupper() or word[-1] in "!?#")


@dataclass(frozen=True)
class _Header:
    """The columns of a CSV trace. They tell a comment from a cell that holds a #."""

    delimiter: str
    names: tuple[str, ...]

    @staticmethod
    def of(line: str) -> "_Header | None":
        for delimiter in _DELIMITERS:
            names = []
            for heading in _split(line, delimiter):
                before, _, comment = heading.lstrip("# ").partition("#")
                if comment.strip() and _column_name(before) in COLUMNS:
                    names.append(_column_name(before))
                    break
                names.append(_column_name(heading))
            if "dst_offset" in names and "bytes" in names:
                return _Header(delimiter, tuple(names))
        return None

    def cells(self, line: str, later_lines: Iterator[str]) -> list[str]:
        """A row's cells, without its comment. A quoted cell may go on in the later lines."""
        if "#" in line and not line.startswith('"#'):
            cells = _split(line, self.delimiter)
            if (kept := self._without_comment(cells)) is not cells:
                return kept
        if '"' not in line:  # splitting is far quicker than making a reader
            unpadded = line.rstrip("\n").replace(f"{self.delimiter} ", self.delimiter)
            cells = unpadded.split(self.delimiter)
        else:
            lines = chain([line], later_lines)
            reader = csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True)
            cells = next(reader)
        return self._without_comment(cells) if line.startswith('"#') else cells

    def cells_of_line(self, line: str) -> list[str]:
        """As `cells`, for a single line that may be no row at all."""
        return self._without_comment(_split(line, self.delimiter))

    def _without_comment(self, cells: list[str]) -> list[str]:
        first = next((k for k, cell in enumerate(cells) if cell.strip()), None)
        for k, cell in enumerate(cells):
            before, mark, after = cell.partition("#")
            if not mark or _SPREADSHEET_ERROR.fullmatch(cell.strip()):
                continue
            name = self.names[k] if k < len(self.names) else ""
            if k == first and not before.strip():
                is_comment = not self._is_row(cells, k)
            elif name not in COLUMNS:  # free text, unless that would make too many cells
                is_comment = len(cells) > len(self.names) <= k + 1
            elif before[-1:].strip() and _is_number(f"0x{after}"):  # 16#ff is no 16
                is_comment = False
            elif before.strip():
                is_comment = name != "slice" or _is_number(before)  # "pass #2" may name a slice
            else:
                is_comment = not after[:1].strip() and not _is_number(after)
            if is_comment:
                return [*cells[:k], before]
        return cells

    def _is_row(self, cells: list[str], first: int) -> bool:
        """Whether a line that starts with #, in the cell `first`, is a row all the same."""
        later = zip(self.names[first + 1 :], cells[first + 1 :], strict=False)
        filled = {
            name
            for name, cell in later
            if name in COLUMNS and (_is_number(cell) or _may_be_error(cell))
        }
        if not filled:
            return False
        name, is_one_word = self.names[first], len(cells[first].split()) == 1
        if name not in COLUMNS:  # a label, such as #12
            return is_one_word or ("bytes" in filled and "dst_offset" in filled)
        return is_one_word if name == "slice" else _may_be_error(cells[first])

    def counts_bytes(self, line: str) -> bool:
        """Whether a line has a number under `bytes`, as a row has and a title has not."""
        cells = dict(zip(self.names, self.cells_of_line(line), strict=False))
        return _is_number(cells.get("bytes", ""))

    def fit(self, line: str) -> tuple[int, ...]:
        """How well it suits a row: by its width, then by how many of its names are known."""
        cells, width = self.cells_of_line(line), len(self.names)
        known = sum(name in COLUMNS for name in self.names)
        is_possible = self.counts_bytes(line) and not any(map(str.strip, cells[width:]))
        return is_possible, len(cells) == width, known, -width


def _holds_cells(comment: str, headers: Iterable[_Header]) -> bool:
    """Whether what starts like a comment is a row under one of the headers, such as #N/A,0,#N/A."""
    cells = (cell for header in headers for cell in header.cells_of_line(comment))
    return not comment.lstrip().startswith("//") and any(map(str.strip, cells))


class _Rewound(io.RawIOBase):
    """A stream with its first bytes put back. A pipe cannot seek, and `peek` may get only one."""

    def __init__(self, start: bytes, rest: io.BufferedReader) -> None:
        self._start, self._rest = io.BytesIO(start), rest

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = self._start.read(len(buffer)) or self._rest.read1(len(buffer))
        buffer[: len(content)] = content
        return len(content)


class TraceFile:
    """A trace in a file, or on standard input if `path` is None.

    `columns` and `ignored` are complete once the rows have been read.
    """

    def __init__(self, path: Path | None) -> None:
        self.columns: set[str] = set()
        self.ignored: set[str] = set()
        self.line_number = self.title_lines = self._last_row_line = 0
        self.name = str(path or "standard input")
        self._path = path
        self._reader = EntryReader()
        self._column_numbers: dict[str, int] = {}

    def entries(self) -> Iterator[list[Any]]:
        try:
            with self._path.open("rb") if self._path else open(0, "rb", closefd=False) as raw:
                start = raw.read(4)
                whole = io.BufferedReader(_Rewound(start, raw))
                # Bytes of another encoding can only be in a title, a comment or an extra column.
                text = io.TextIOWrapper(whole, json.detect_encoding(start), errors="replace")
                for entry in self._any_rows(self._lines(text)):
                    self._last_row_line = self.line_number
                    yield entry
        except OSError as error:
            raise InputError(f"{self.name}: {error.strerror}") from None
        except CellError as error:
            number = self._column_numbers.get(error.column)
            column = f"{number} ({error.column})" if number else error.column
            raise self.error(f"column {column}: {error.problem}") from None
        except csv.Error as error:
            raise self.error(str(error)) from None

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.name}: line {self.line_number}, {problem}")

    def _lines(self, text: io.TextIOWrapper) -> Iterator[str]:
        lines = iter(partial(text.readline, MAX_LINE_CHARACTERS), "")
        for self.line_number, line in enumerate(lines, 1):
            if len(line) == MAX_LINE_CHARACTERS:
                raise self.error(f"is longer than the limit of {MAX_LINE_CHARACTERS:,} characters")
            if self.line_number - self._last_row_line > MAX_LINES_WITH_NO_ROW:
                raise self.error(
                    f"is past the limit of {MAX_LINES_WITH_NO_ROW:,} lines with no row"
                )
            yield line

    def _any_rows(self, lines: Iterator[str]) -> Iterator[list[Any]]:
        """Finds where the rows begin. A comment is the header only if there is no other."""
        commented: dict[_Header, int] = {}  # each with its line's number
        titles: dict[int, str] = {}  # by number
        for line in lines:
            if line.lstrip().startswith("{"):
                return self._json_rows(chain([line], lines))
            if any(one.counts_bytes(line) for one in commented):
                return self._rows_under_comment(commented, titles | {self.line_number: line}, lines)
            is_comment = line.lstrip().removeprefix('"').startswith(_COMMENT_MARKS)
            if header := _Header.of(line):
                if not is_comment:
                    return self._csv_rows(lines, header)
                commented.setdefault(header, self.line_number)
            elif not is_comment and '"dst_offset":' in line.casefold().replace(" ", ""):
                raise self.error("column 1: is not one JSON object")
            elif line.strip() and (not is_comment or _holds_cells(line, commented)):
                titles[self.line_number] = line
                self.title_lines += 1
            if len(titles) + len(commented) > _MAX_TITLE_LINES:
                break
        if commented:
            return self._rows_under_comment(commented, titles, lines)
        if not titles:
            return iter(())  # JSON Lines with no rows
        raise InputError(
            f"{self.name}: found no header with the columns dst_offset and bytes, and no JSON Lines"
        )

    def _rows_under_comment(
        self, commented: dict[_Header, int], held: dict[int, str], lines: Iterator[str]
    ) -> Iterator[list[Any]]:
        """The rows under the comment that best suits the first of them, as numpy.savetxt writes."""
        row = held[max(held)] if held else ""
        best, *others = sorted(commented, key=lambda header: header.fit(row), reverse=True)
        if others and best.counts_bytes(row) and others[0].fit(row) == best.fit(row):
            both = f"lines {commented[best]} and {commented[others[0]]}"
            raise self.error(f"could have either of {both} as its header; take the # off one")
        # What looked like a title below the header is a row, and must be judged as one.
        below = {number: line for number, line in held.items() if number > commented[best]}
        self.title_lines = len(held) - len(below)
        return self._csv_rows(chain(self._again(below), lines), best)

    def _again(self, lines: dict[int, str]) -> Iterator[str]:
        for self.line_number, line in lines.items():
            yield line

    def _expect(self, names: list[str]) -> None:
        for name in names:
            if name in COLUMNS and names.count(name) > 1:
                raise self.error(f"column {name}: is there twice")
            (self.columns if name in COLUMNS else self.ignored).add(name)
        self._reader.expect(names)

    def _csv_rows(self, lines: Iterator[str], header: _Header) -> Iterator[list[Any]]:
        self._expect(list(header.names))
        self._column_numbers = {name: k + 1 for k, name in enumerate(header.names)}
        width, cells_of, entry_of = len(header.names), header.cells, self._reader.entry
        for line in lines:
            cells = cells_of(line, lines)
            if not (cells and cells[0].isalnum()) and not any(map(str.strip, cells)):
                continue
            if len(cells) > width and any(map(str.strip, cells[width:])):
                raise self.error(f"column {width + 1}: the header has only {width} columns")
            yield entry_of(cells)

    def _json_rows(self, lines: Iterator[str]) -> Iterator[list[Any]]:
        decode, entry_of = json.JSONDecoder().raw_decode, self._reader.entry
        keys: list[str] = []
        for line in lines:
            if not (text := line.strip()) or text.startswith(_COMMENT_MARKS):
                continue
            try:
                cells, end = decode(text)
            except (ValueError, RecursionError) as error:
                where = f"column {line.index(text) + getattr(error, 'colno', 1)}"
                raise self.error(f"{where}: is not JSON: {getattr(error, 'msg', error)}") from None
            has_more = end < len(text) and not text[end:].lstrip().startswith(_COMMENT_MARKS)
            if has_more or not isinstance(cells, dict):
                raise self.error("column 1: is not one JSON object")
            if [*cells] != keys:
                keys = [*cells]
                self._expect([_column_name(key) for key in keys])
            yield entry_of([*cells.values()])
