"""A Result as it stands in a file: one flat object, with its Timing's fields beside its own.

Both directions follow from the fields of those two classes, so a new field needs no change here.
"""

from dataclasses import MISSING, Field, asdict, fields
from operator import attrgetter
from typing import TYPE_CHECKING, Any, get_origin

import msgspec

from dmabench.results.case import TOO_SLOW, Result, Verdict, variant_name
from dmabench.results.timing import SHORTEST_SECONDS, Seconds, Timing

_RESULT_FIELDS = [field for field in fields(Result) if field.name != "timing"]


def _untimed_value(field: Field[Any]) -> object:
    """What a timed run writes in a field of Timing for a case that has no times."""
    if field.default is not MISSING:
        return field.default
    if get_origin(field.type) is tuple:
        return ()
    return False if field.type is bool else None


_UNTIMED = {field.name: _untimed_value(field) for field in fields(Timing)}


def entry_of(result: Result, timed: bool) -> dict[str, Any]:
    """The result as JSON. Only the entries of a `timed` run have Timing's keys."""
    entry = asdict(result)
    entry["findings"] = [
        {key: value for key, value in finding.items() if value is not None}
        for finding in entry["findings"]
    ]
    for key in ("profiler", "link"):
        if not entry[key]:
            del entry[key]
    timing = entry.pop("timing")
    return entry | (timing or _UNTIMED) if timed else entry


def _stored_fields() -> list[tuple[str, Any, Any]]:
    """Each key's name, type and default. `seconds` is unset in a run that was not timed."""
    stored: list[tuple[str, Any, Any]] = []
    for field in _RESULT_FIELDS:
        default = msgspec.NODEFAULT if field.default is MISSING else field.default
        if field.default_factory is not MISSING:
            default = msgspec.field(default_factory=field.default_factory)
        stored.append((field.name, field.type, default))
    for field in fields(Timing):
        kind: Any = field.type
        default = _UNTIMED[field.name]
        if field.name == "seconds":
            stored.append((field.name, Seconds | msgspec.UnsetType | None, msgspec.UNSET))
        else:
            stored.append((field.name, kind | None if default is None else kind, default))
    return stored


if TYPE_CHECKING:

    class _Fields:
        def __getattr__(self, name: str) -> Any: ...

else:
    _Fields = msgspec.defstruct("_Fields", _stored_fields(), gc=False)

_result_values = attrgetter(*(field.name for field in _RESULT_FIELDS))
_timing_values = attrgetter(*_UNTIMED)
_RESULT_NAMES = [field.name for field in _RESULT_FIELDS]


class Entry(_Fields):
    """One decoded item of a file's `results`, with the attributes of Result and of Timing.

    It is far quicker to make than a Result, which counts when a fleet has 10,000 files.
    """

    @property
    def variant(self) -> str:
        return variant_name(self.path, self.params)

    @property
    def is_timed(self) -> bool:
        kinds = (one.kind for one in self.findings)
        was_right = self.verdict is Verdict.PASS or set(kinds) == {TOO_SLOW}
        return was_right and (self.seconds or 0) >= SHORTEST_SECONDS

    def result(self) -> Result:
        own = dict(zip(_RESULT_NAMES, _result_values(self), strict=True))
        if not self.is_timed:
            return Result(**own)
        times = dict(zip(_UNTIMED, _timing_values(self), strict=True))
        times["samples"] = self.samples or (self.seconds,)
        times["wall_seconds"] = self.wall_seconds or self.seconds
        return Result(**own, timing=Timing(**times))
