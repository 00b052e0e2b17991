"""Results as CSV, in which no text can become a spreadsheet's formula."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence

from dmabench.analysis.facts import host_of
from dmabench.reporting.terminal import plain
from dmabench.results import Environment, Report, Result
from dmabench.results.case import variant_name

Cell = str | float | None

# Where the list separator is a semicolon, a spreadsheet starts a cell after each, quoted or not.
_BEFORE_A_FORMULA = re.compile(r'(?:^|(?<=;))(?=[\s"]*[-+=@\uff0d\uff0b\uff1d\uff20])')
_RUN_COLUMNS = (
    *("file", "started", "host", "rank", "backend", "device", "device_index", "uuid"),
    *("driver", "system", "commit", "interrupted"),
)
_CASE_COLUMNS = ("pattern", "path", "params", "verdict", "known", "partial", "bytes", "chunks")
_TIME_COLUMNS = ("seconds", "gbps", "share_of_ceiling", "extrapolated", "direction", "submission")
_LINK_COLUMNS = ("test", "source", "destination", "overlap", "total_gbps")


def csv_bytes(columns: Sequence[str], rows: Iterable[Sequence[Cell]]) -> bytes:
    """A line for each row, in UTF-8. None is an empty cell."""
    content = io.StringIO()
    writer = csv.writer(content)
    writer.writerow(columns)
    writer.writerows(map(_inert, row) for row in rows)
    return content.getvalue().encode()


def _inert(cell: Cell) -> Cell:
    if isinstance(cell, bool):
        return str(cell).lower()
    if not isinstance(cell, str):
        return cell
    line = re.sub(r"[\t\n\u2028\u2029]", " ", plain(cell).plain)
    return _BEFORE_A_FORMULA.sub("'", line)


def results_csv(reports: Iterable[tuple[str, Report]]) -> bytes:
    """A row for each case of each report, which comes with the name of its file."""
    columns = (*_RUN_COLUMNS, *_CASE_COLUMNS, *_TIME_COLUMNS, *_LINK_COLUMNS, "reason")
    return csv_bytes(columns, (row for file, report in reports for row in _rows(file, report)))


def _rows(file: str, report: Report) -> Iterator[Sequence[Cell]]:
    run = (file, *_fact_cells(report.environment), report.interrupted)
    for one in report.results:
        params = variant_name("", one.params)[1:-1]
        case = (one.pattern, one.path, params, one.verdict, one.known, one.partial)
        reason = "".join(one.explanation()[:1])
        link = (getattr(one.link, name, None) for name in _LINK_COLUMNS)
        yield (*run, *case, one.bytes, one.chunks, *_time_cells(one), *link, reason)
    if not report.results:  # a run that was killed must not vanish from the table
        empty = [None] * len(_CASE_COLUMNS + _TIME_COLUMNS + _LINK_COLUMNS)
        yield (*run, *empty, report.environment.error)


def _fact_cells(facts: Environment) -> Sequence[Cell]:
    place = facts.launcher
    return (
        *(facts.started, host_of(facts), place.rank if place else None),
        *(facts.backend, facts.device, facts.device_index, facts.uuid),
        *(facts.driver, facts.system, facts.commit),
    )


def _time_cells(result: Result) -> Sequence[Cell]:
    if not (timing := result.timing):
        return [None] * len(_TIME_COLUMNS)
    share = timing.ceiling_seconds / timing.seconds if timing.ceiling_seconds else None
    return (
        *(timing.seconds, result.gbps, share),
        *(timing.extrapolated, timing.direction, timing.submission),
    )
