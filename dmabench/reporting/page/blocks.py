"""What a page is made of. Every string is plain text; assets/main.js says what draws each block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "good", "bad", "warning", "quiet"]
Unit = Literal["", "seconds", "bytes", "count"]


class Block:
    """Anything that the page can draw. Its class's name chooses the script that draws it."""


@dataclass(frozen=True)
class Section:
    """A titled part of the page, with an entry in its table of contents."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Text(Block):
    """A paragraph."""

    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Code(Block):
    """Text in a fixed-width font, with its lines kept."""

    text: str


@dataclass(frozen=True)
class Badge(Block):
    """A short coloured label, such as a verdict."""

    text: str
    tone: Tone
    tip: str = ""


@dataclass(frozen=True)
class Facts(Block):
    """A list of names, each with its value."""

    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table(Block):
    """Rows under headings. A heading that starts with > is set to the right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Badge]]
    searchable: bool = False


@dataclass(frozen=True)
class Card(Block):
    """A titled box of blocks, which the reader can fold."""

    title: str
    blocks: Sequence[Block]
    badge: Badge | None = None
    folded: bool = False


@dataclass(frozen=True)
class Gallery(Block):
    """Blocks side by side, as many as fit; if `wide`, at most two."""

    blocks: Sequence[Block]
    wide: bool = False


@dataclass(frozen=True)
class ByteLine:
    """One line of a hex dump: the bytes expected, and the wrong ones found."""

    offset: str
    expected: Sequence[str]
    found: Sequence[str]  # empty where a byte is right


@dataclass(frozen=True)
class Bytes(Block):
    """A hex dump of the memory around a wrong byte."""

    lines: Sequence[ByteLine]


@dataclass(frozen=True)
class Axis:
    """A chart's axis: its label, unit and scale."""

    label: str
    unit: Unit = ""
    log: bool = False
    zero: bool = False
    names: Sequence[str] = ()  # of the positions 0, 1, 2 and so on


@dataclass(frozen=True)
class Series:
    """One line or set of dots in a chart.

    Each list has an item for every row or position of the chart, or is empty.
    """

    name: str
    style: int | str  # one of the series' colours and shapes, or a rank's state
    values: Sequence[float | None]
    tips: Sequence[str] = ()
    extrapolated: Sequence[bool] = ()
    errors: Sequence[float] = ()


@dataclass(frozen=True)
class Reference:
    """A labelled line across a chart at one value, such as the ceiling."""

    value: float
    label: str


@dataclass(frozen=True)
class DotChart(Block):
    """A chart with named rows, and a dot in each for every series."""

    title: str
    rows: Sequence[str]
    axis: Axis
    series: Sequence[Series]
    reference: Reference | None = None
    margin_heading: str = ""
    margin: Sequence[str] = ()  # a figure beside each row
    linked: bool = False


@dataclass(frozen=True)
class Event:
    """A labelled mark at one position on a chart's x axis."""

    position: float
    label: str
    tone: Tone


@dataclass(frozen=True)
class LineChart(Block):
    """A chart of series against a shared x axis."""

    title: str
    x: Axis
    y: Axis
    positions: Sequence[float]
    series: Sequence[Series]
    events: Sequence[Event] = ()
    reference: Reference | None = None
    marks: Literal["lines", "dots", "both"] = "both"


@dataclass(frozen=True)
class SpanChart(Block):
    """A chart with named rows, and bars for the intervals in which each held."""

    title: str
    x: Axis
    extent: tuple[float, float]
    rows: Sequence[tuple[str, Sequence[tuple[float, float]]]]
    events: Sequence[Event] = ()


@dataclass(frozen=True)
class RankRun:
    """Consecutive ranks that have the same state and reason."""

    first: int
    count: int
    state: str
    reason: str


@dataclass(frozen=True)
class RankMap(Block):
    """A grid with a square for each rank, coloured by its state."""

    ranks: int
    runs: Sequence[RankRun]
