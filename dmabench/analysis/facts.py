"""An environment's facts as text, and those in which two runs differ."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from dmabench.results import Environment

ABSENT = "(none)"
# The keys that may explain another verdict or time, likeliest first. Others, such as the start
# and the error counters, differ between any two runs.
_COMPARED = (
    *("backend", "device", "driver", "system", "host", "uuid", "bus_id", "device_index", "vbios"),
    *("runtime", "compiler", "dmabench", "commit", "engines", "injected", "wrap", "profiler"),
    *("placement", "variables", "cores", "wavefront", "devices", "features", "libraries"),
    *("cupy", "hip-python", "python", "numpy", "seed", "no_skips"),
    *("mismatches", "warnings", "error"),
)
_COMPARED_OF_A_DEVICE = (
    *("name", "uuid", "vbios", "architecture", "memory_bytes", "numa_node", "fabric_links_up"),
    *("pcie_max_width", "pcie_max_generation"),
)
_COMPARED_UNDER_LOAD = ("pcie_width", "pcie_generation")  # an idle link may drop both


class Difference(NamedTuple):
    """A fact, with its value in two runs."""

    name: str
    before: str
    after: str


def host_of(facts: Environment) -> str | None:
    """An older file names its host only in `launcher`."""
    return facts.launcher.host if facts.launcher else facts.host


def differences(a: Environment, b: Environment) -> list[Difference]:
    before, after = _compared_facts(a), _compared_facts(b)
    names = sorted(before | after, key=lambda name: _COMPARED.index(name.partition(".")[0]))
    return [
        Difference(name, before.get(name, ABSENT), after.get(name, ABSENT))
        for name in names
        if before.get(name) != after.get(name)
    ]


def _compared_facts(environment: Environment) -> dict[str, str]:
    facts: dict[str, Any] = replace(environment, host=host_of(environment)).as_json()
    if environment.devices:
        facts["devices"] = list(map(_compared_of_a_device, facts["devices"]))
    return dict(_flattened({key: facts.get(key) for key in _COMPARED}, ""))


def _compared_of_a_device(facts: dict[str, Any]) -> dict[str, Any]:
    of_its_link = _COMPARED_UNDER_LOAD if facts.get("pcie_under_load") else ()
    return {name: facts.get(name) for name in (*_COMPARED_OF_A_DEVICE, *of_its_link)}


def flat_facts(environment: Environment) -> dict[str, str]:
    """Every fact as text, under a dotted name such as `devices.0.name`."""
    return dict(_flattened(environment.as_json(), ""))


def _flattened(facts: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(facts, list) and facts and all(isinstance(one, dict) for one in facts):
        facts = dict(enumerate(facts))
    if isinstance(facts, dict):
        for key, value in facts.items():
            yield from _flattened(value, f"{name}.{key}" if name else str(key))
    elif facts not in (None, []):
        yield name, facts if isinstance(facts, str) else json.dumps(facts, ensure_ascii=False)
