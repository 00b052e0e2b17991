"""Measures the installed commit for the suite.

asv runs today's suite against old commits too, so this uses only their command line and their
public functions, which every release keeps.
"""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

# One of each kernel family, pinned memory, and a case that is all overhead.
REFERENCE_WORKLOADS = (
    *("rows-million", "rows-odd", "halo-x-pack", "soa-to-aos-5xf64", "transpose-f64-odd"),
    *("reverse-f32", "broadcast-row", "fill-24b", "fill-rgb-pitched", "upload-rows-64"),
    "small-box",
)
OWN_WORKLOADS = ("transpose-f32-middle", "gather-rgba-to-rgb", "splice-rows-37")
PAGED_WORKLOADS = ("kv-move-4k", "kv-swap-in-layer-first-32k")
WORKLOADS = REFERENCE_WORKLOADS + OWN_WORKLOADS + PAGED_WORKLOADS
LAYOUTS = ("swapped", "innermost")  # of a new shape
PATHS = ("naive", "fused")
BACKENDS = ("cpu", "cuda", "hip", "hip-on-cuda")
ARRAY_BACKENDS = ("cpu", "cuda")  # those whose arrays dmabench.copy takes

_HERE = Path(__file__).parent
PATTERN_FILES = (_HERE.parent / "patterns/data/workloads.toml", _HERE / "patterns.toml")
_PAGED_FILE = _HERE.parent / "patterns/data/paged.toml"
_CALL_COST_SECONDS = 60
# Results are meant to be committed, so they get nothing that names a host or a folder.
_PUBLIC_FACTS = (
    *("backend", "device", "driver", "runtime", "compiler", "system", "cores", "wavefront"),
    *("python", "numpy", "cupy", "hip-python"),
)
_NOTED = (
    *("pattern", "path", "verdict", "bytes", "rows", "extrapolated", "ceiling_seconds"),
    *("submission", "ceiling_submission"),  # which older commits do not give
)


@dataclass
class Measurement:
    """The suite's results on one backend. If there is `trouble`, none of them may be used."""

    trouble: str | None = None
    environment: dict[str, Any] = field(default_factory=dict)
    entries: dict[tuple[str, ...], dict[str, Any]] = field(default_factory=dict)
    call_samples: list[float] | str = "it was not measured"
    new_shape_samples: dict[str, list[float] | str] = field(default_factory=dict)  # by layout


def measure_backends() -> dict[str, Measurement]:
    """Those in DMABENCH_BACKENDS; or the machine's own, and HIP on CUDA where that can run."""
    if named := os.environ.get("DMABENCH_BACKENDS", "").replace(",", " ").split():
        if unknown := set(named) - set(BACKENDS):
            raise ValueError(f"DMABENCH_BACKENDS: {min(unknown)} is not one of {BACKENDS}")
        return {backend: _measure(backend) for backend in named}
    own = _measure(None)
    if not own.environment:
        raise RuntimeError(own.trouble)
    found = {own.environment["backend"]: own}
    if "cuda" in found and (through_hip := _measure("hip-on-cuda")).environment:
        found["hip-on-cuda"] = through_hip
    return found


def leave_notes(found: dict[str, Measurement]) -> None:
    """What asv has no place for. asv_plugin.py adds it to the result file."""
    notes = {
        backend: {
            "environment": one.environment,
            "cases": [
                {key: entry[key] for key in _NOTED if key in entry}
                for entry in one.entries.values()
            ],
        }
        for backend, one in found.items()
    }
    if file := os.environ.get("DMABENCH_ASV_NOTES"):
        Path(file).write_text(json.dumps(notes))


def _measure(backend: str | None) -> Measurement:
    asked = [
        name for name in WORKLOADS if name in os.environ.get("DMABENCH_ASV_ONLY", name).split()
    ]
    files, too_new = [*PATTERN_FILES, _PAGED_FILE], tuple[str, ...]()
    if not _has_index_lists():
        files, too_new = list(PATTERN_FILES), PAGED_WORKLOADS
    asked = [name for name in asked if name not in too_new]
    words = ["-m", "dmabench", "bench", *map(str, files), "--json", "-"]
    words += [f"--only={name}" for name in asked or REFERENCE_WORKLOADS[-1:]]
    words += [f"--path={path}" for path in PATHS]
    if backend:
        words.append(f"--backend={backend}")
    finished = _python(*words)
    if not finished.stdout:
        return Measurement(finished.stderr.strip() or f"bench exited with {finished.returncode}")
    document = json.loads(finished.stdout)
    facts, results = document["environment"], document["results"]
    found = Measurement(
        environment={key: facts[key] for key in _PUBLIC_FACTS if key in facts},
        entries={(entry["pattern"], entry["path"]): entry for entry in results},
    )
    for name, path in product(too_new, PATHS):
        skip = {"verdict": "skipped", "reason": "this commit has no index lists"}
        found.entries[name, path] = {"pattern": name, "path": path, **skip}
    # A crash as the worker exits, or a wrong ceiling, belongs to no benchmark of its own.
    if strays := [entry for entry in results if entry["pattern"] not in WORKLOADS]:
        found.trouble = f"{strays[0]['pattern']}: {explanation(strays[0])}"
    elif document["interrupted"] or all(entry["verdict"] == "skipped" for entry in results):
        found.trouble = f"the backend did not measure the suite:\n{finished.stderr}"
    elif facts["backend"] in ARRAY_BACKENDS:
        found.call_samples = _samples_of("one_call.py", facts["backend"])
        for layout in LAYOUTS:
            found.new_shape_samples[layout] = _samples_of("new_shape.py", facts["backend"], layout)
    return found


@cache
def _has_index_lists() -> bool:
    probe = "import dmabench, inspect; inspect.signature(dmabench.copy).parameters['dst_index']"
    return not _python("-c", probe).returncode


def explanation(entry: dict[str, Any]) -> str:
    lines = [entry["verdict"], entry["reason"], *(one["message"] for one in entry["findings"])]
    return "\n".join(filter(None, lines))


def _samples_of(script: str, *words: str) -> list[float] | str:
    """The times that a script prints, or why it failed."""
    try:
        finished = _python(str(_HERE / script), *words, seconds=_CALL_COST_SECONDS)
    except subprocess.TimeoutExpired:
        return f"not finished after {_CALL_COST_SECONDS} s"
    if finished.returncode:
        return finished.stderr or f"exited with {finished.returncode}"
    return list(map(float, finished.stdout.split()))


def _python(*words: str, seconds: float | None = None) -> subprocess.CompletedProcess[str]:
    command = [sys.executable, "-P", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=seconds)
