"""What several test files need."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from forked import run_forked

from dmabench._native import SharedProgress
from dmabench.backends import default_backend, open_device
from dmabench.patterns.catalogue import catalogue, workloads
from dmabench.patterns.files import parse
from dmabench.patterns.model import Pattern, Side, buffer_bytes, sides
from dmabench.plan.device.many import Copies, plan_many
from dmabench.plan.tuning import H200
from dmabench.runner.worker_thread import WorkerThread

ROOT = Path(__file__).parent.parent
INCLUDE = ROOT / "dmabench/include"
BUILT_IN = {pattern.name: pattern for pattern in catalogue() + workloads()}
BLOCKS = Pattern(
    "blocks",
    "copy",
    (5, 3, 12),
    4,
    dst=Side((56, 512, 4), indices=[7, 2, -1, 4, 0]),
    src=Side((144, 48, 4), indices=[0, 2, 1, 3, 2]),
)
FIELDS = Pattern("fields", "copy", (8,), 8, Side((32,)), Side((32,), 24, buffer="dst"))
COMMAND = [sys.executable, "-P", "-m", "dmabench"]
GPUS = ["hip"] if default_backend() == "hip" else ["cuda", "hip-on-cuda"]
_EMULATED = {"emulated": "host_hip.backend:Wave64", "emulated-32": "host_hip.backend:Wave32"}


def require_backend(name):
    if name in ("cuda", "hip-on-cuda") and default_backend() != "cuda":
        pytest.skip("this machine has no NVIDIA GPU")
    if name == "hip" and default_backend() != "hip":
        pytest.skip("this machine has no AMD GPU")
    if name not in ("cpu", "cuda"):
        pytest.importorskip("rocm.bindings.hip", reason="hip-python is not installed")
    return _EMULATED.get(name, name)


def device_of(backend):
    return open_device(require_backend(backend))


def run_here(backend, case):
    """In this process, so that a test can patch what it uses."""
    (progress := SharedProgress()).clear_ledger()
    with device_of(backend) as device, WorkerThread(lambda _: device, [progress], None) as thread:
        return thread.run([case])[0].result


def pattern(**keys):
    table = {"name": "case", "op": "copy", "itemsize": 1, **keys}
    return parse(json.dumps({"pattern": [table]}).encode())[0]


def planned_together(transfers, tuning=H200):
    """The launch that `copy_many` would make."""
    zeros = np.zeros(len(transfers), np.int64)
    return plan_many(Copies(transfers, np.arange(len(transfers)), zeros, zeros), tuning)


def python_path(folder):
    """The variable, with a folder ahead of any through which dmabench itself is found."""
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(folder), os.getenv("PYTHONPATH")]))}


def kinds(result):
    return {finding.kind for finding in result.findings}


def dmabench(*arguments, cwd=None, env=None):
    words = [*map(str, arguments)]
    if env is None:
        return run_forked(words, cwd, timeout=240)
    command = [*COMMAND, *words]  # some variables are read only as a program starts
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, timeout=240)


def document_of(*arguments, status=0, **where):
    finished = dmabench(*arguments, "--json", "-", **where)
    assert finished.returncode == status, finished.stderr
    return json.loads(finished.stdout, parse_constant=pytest.fail)


def results_of(*arguments, status=0):
    return document_of(*arguments, "--backend", "cpu", status=status)["results"]


def entry(pattern="halo", path="fused", seconds=None, verdict="pass", **more):
    """Of a result file, with samples that scatter by half a percent."""
    timing = (
        {"seconds": seconds, "samples": [seconds * (1 + k / 1000) for k in range(-5, 6)]}
        if seconds
        else {}
    )
    return {"pattern": pattern, "path": path, "verdict": verdict, "bytes": 10**9} | timing | more


def result_file(file, entries, interrupted=False, **facts):
    environment = {"backend": "cuda", "device": "card"} | facts
    document = {"schema": 1, "environment": environment, "interrupted": interrupted}
    file.write_text(json.dumps(document | {"results": entries}))
    return file


def largest_buffer_bytes(one):
    return max(buffer_bytes(one, side) for side in sides(one).values())


def is_small(one):
    return largest_buffer_bytes(one) < 1 << 22


def slow_if_huge(backend, one):
    """Marks for a test of a pattern. On the CPU, a buffer past 2 GiB takes seconds to map."""
    return [pytest.mark.slow] if backend == "cpu" and largest_buffer_bytes(one) > 1 << 31 else []
