"""What a run ran on: its device, software, surroundings and options."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Self, TypeAlias, get_args

import msgspec

from dmabench.ranks import Rank

Json: TypeAlias = "bool | int | float | str | list[Json] | dict[str, Json] | None"
_LANE_GBPS = {1: 0.25, 2: 0.5, 3: 0.985, 4: 1.969, 5: 3.938, 6: 7.563}  # by PCIe generation


class DeviceFacts(msgspec.Struct, frozen=True, omit_defaults=True):
    """One GPU that the worker could see, and how it is connected."""

    name: str
    architecture: str
    memory_bytes: int
    bus_id: str  # slices of one GPU share it
    uuid: str | None = None
    memory_gbps: float | None = None  # the bus's peak, reads and writes together
    vbios: str | None = None
    pcie_width: int | None = None
    pcie_max_width: int | None = None  # that both the GPU and its slot have
    pcie_generation: int | None = None
    pcie_max_generation: int | None = None
    pcie_under_load: bool = False  # an idle link may drop its generation and its width
    pcie_replays: int | None = None  # packets that were sent again, since the driver was loaded
    fabric: str | None = None  # NVLink or xGMI
    fabric_links: int | None = None
    fabric_links_up: int | None = None
    numa_node: int | None = None
    unread: dict[str, str] = msgspec.field(default_factory=dict)  # why, by the field's name

    @property
    def pcie_link(self) -> str | None:
        """Such as `gen 5 x16`."""
        return _link_name(self.pcie_generation, self.pcie_width)

    @property
    def pcie_max_link(self) -> str | None:
        return _link_name(self.pcie_max_generation, self.pcie_max_width)

    @property
    def pcie_gbps(self) -> float | None:
        """What its link can carry each way, before the packets' own headers."""
        return _LANE_GBPS.get(self.pcie_generation or 0, 0) * (self.pcie_width or 0) or None

    @property
    def is_pcie_below_maximum(self) -> bool:
        pairs = (
            (self.pcie_width, self.pcie_max_width),
            (self.pcie_generation, self.pcie_max_generation),
        )
        return any(now and most and now < most for now, most in pairs)


def _link_name(generation: int | None, width: int | None) -> str | None:
    return f"gen {generation} x{width}" if generation and width else None


@dataclass(frozen=True)
class FeatureState:
    """Whether an optional feature of the driver can be used, and if not, why."""

    usable: bool
    reason: str | None = None


@dataclass(frozen=True)
class LibraryFiles:
    """The files of one GPU library: those that the worker loaded, and those it passed over."""

    loaded: list[str]
    other_copies: list[str]


@dataclass(frozen=True, kw_only=True)
class Environment:
    """The `environment` of a result file. A fact that is None is left out of the file."""

    # From the worker.
    backend: str | None = None
    device: str | None = None  # the model's name
    cores: int | None = None
    bus_id: str | None = None
    uuid: str | None = None
    vbios: str | None = None
    placement: str | None = None  # of the issuing thread, and so of the host memory it allocates
    devices: list[DeviceFacts] | None = None
    wavefront: int | None = None
    driver: str | None = None
    runtime: str | None = None
    compiler: str | None = None
    cupy: str | None = None
    hip_python: str | None = field(default=None, metadata={"key": "hip-python"})
    device_index: int | None = None
    mismatches: list[str] | None = None  # between the versions above
    features: dict[str, FeatureState] | None = None
    dmabench: str | None = None
    python: str | None = None
    numpy: str | None = None
    engines: dict[str, str] | None = None  # the version of each that states one, by its label

    # From looking at the worker's process.
    host: str | None = None  # its name; asv's results have none
    system: str | None = None
    libraries: dict[str, LibraryFiles] | None = None
    variables: dict[str, str] | None = None
    profiler: list[str] | None = None  # the signs that one is attached
    warnings: list[str] | None = None
    stack: str | None = None  # of a worker that hung or crashed as it started

    # From the command.
    seed: int | None = None
    injected: str | None = None  # the fault that --inject planted
    started: str | None = None  # in ISO 8601
    no_skips: bool | None = None
    wrap: str | None = None
    launcher: Rank | None = None
    error: str | None = None  # what ended the run early
    commit: str | None = None  # only in asv's results

    # By key, whatever a file held that the fields above cannot give back exactly: keys of a later
    # release, nulls, and values of another type. It is written back in their place.
    other: dict[str, Json] = field(default_factory=dict)

    @classmethod
    def from_json(cls, facts: Mapping[str, Any]) -> Self:
        """Refuses nothing and loses nothing: a file may be from another release or tool."""
        known, other = {}, {}
        for key, value in facts.items():
            if key not in _FIELDS or value is None:
                other[key] = value
                continue
            name, kind = _FIELDS[key]
            if type(value) is kind:
                known[name] = value
                continue
            try:
                known[name] = msgspec.convert(value, kind)
                is_exact = msgspec.to_builtins(known[name]) == value
            except (msgspec.ValidationError, UnicodeError):
                known[name], is_exact = _nearest(value, kind), False
            if not is_exact:
                other[key] = value
        return cls(**known, other=other)

    def as_json(self) -> dict[str, Json]:
        values = ((key, getattr(self, name)) for key, (name, _) in _FIELDS.items())
        known = {key: msgspec.to_builtins(value) for key, value in values if value is not None}
        return known | self.other

    def __or__(self, newer: "Environment") -> "Environment":
        """The facts of both. Where both have one, it is `newer`'s."""
        return Environment.from_json(self.as_json() | newer.as_json())

    @property
    def model(self) -> tuple[str | None, str | None]:
        """The backend and the device's name. Only runs that share them should take equal times."""
        return self.backend, self.device

    @property
    def device_numbers(self) -> tuple[int, ...]:
        """Of all the devices that the worker sees. The host counts as one."""
        return tuple(range(len(self.devices))) if self.devices else (0,)

    def unreadable_keys(self) -> list[str]:
        """The known keys whose value in the file was of no use as their field's type."""
        known = (key for key, value in self.other.items() if key in _FIELDS and value is not None)
        return [key for key in known if getattr(self, _FIELDS[key][0]) is None]


# By key in the file: the field's name, and its type less None.
_FIELDS: dict[str, tuple[str, Any]] = {
    one.metadata.get("key", one.name): (one.name, get_args(one.type)[0])
    for one in fields(Environment)
    if one.name != "other"
}


def _nearest(value: Json, kind: object) -> object:
    """Stands in for a value of the wrong type, so that an odd error or warning is still shown."""
    if not value:
        return None
    if kind is str:
        return _as_text(value)
    if kind == list[str]:
        return [_as_text(one) for one in (value if isinstance(value, list) else [value])]
    return True if kind is bool else None


def _as_text(value: Json) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
