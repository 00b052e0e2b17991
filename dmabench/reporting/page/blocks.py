"""What a page is made of. Every string is plain text; assets/main.js says what draws each block."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Tone = Literal["", "good", "bad", "warning", "quiet"]
Unit = Literal["", "seconds", "bytes", "count"]


class Block:
    pass


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Text(Block):
    text: str
    tone: Tone = ""


@dataclass(frozen=True)
class Code(Block):
    text: str


@dataclass(frozen=True)
class Badge(Block):
    text: str
    tone: Tone
    tip: str = ""


@dataclass(frozen=True)
class Facts(Block):
    rows: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Table(Block):
    """A heading that starts with > is set to the right."""

    headings: Sequence[str]
    rows: Sequence[Sequence[str | Badge]]
    searchable: bool = False


@dataclass(frozen=True)
class Card(Block):
    title: str
    blocks: Sequence[Block]
    badge: Badge | None = None
    folded: bool = False


@dataclass(frozen=True)
class Gallery(Block):
    """Blocks side by side, as many as fit."""

    blocks: Sequence[Block]


@dataclass(frozen=True)
class ByteLine:
    offset: str
    expected: Sequence[str]
    found: Sequence[str]  # empty where a byte is right


@dataclass(frozen=True)
class Bytes(Block):
    lines: Sequence[ByteLine]


@dataclass(frozen=True)
class Axis:
    label: str
    unit: Unit = ""
    log: bool = False
    zero: bool = False
    names: Sequence[str] = ()  # of the positions 0, 1, 2 and so on


@dataclass(frozen=True)
class Series:
    """Each list has an item for every row or position of its chart, or is empty."""

    name: str
    style: int | str  # one of the series' colours and shapes, or a rank's state
    values: Sequence[float | None]
    tips: Sequence[str] = ()
    extrapolated: Sequence[bool] = ()
    errors: Sequence[float] = ()


@dataclass(frozen=True)
class Reference:
    value: float
    label: str


@dataclass(frozen=True)
class DotChart(Block):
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
    position: float
    label: str
    tone: Tone


@dataclass(frozen=True)
class LineChart(Block):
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
    title: str
    x: Axis
    extent: tuple[float, float]
    rows: Sequence[tuple[str, Sequence[tuple[float, float]]]]
    events: Sequence[Event] = ()


@dataclass(frozen=True)
class RankRun:
    first: int
    count: int
    state: str
    reason: str


@dataclass(frozen=True)
class RankMap(Block):
    ranks: int
    runs: Sequence[RankRun]
