"""Runs dmabench, or a function from programs/, in a new process on the emulated GPUs."""

import json
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent.resolve()
EMULATE = HERE / "emulate"
# An interpreter on a busy machine may go far longer than a GPU without progress.
PATIENCE = ("--stall-seconds", "20", "--timeout", "600")

# The reasons for a skip that would be the same on any GPU.
_CANNOT_EXIST = (
    "a graph cannot capture copies of pageable memory",
    "a fill has no source to relay",
    "a kernel cannot reach another device with peer access off",
)
_CALL = """
import pickle, pkgutil, sys
function, arguments = pickle.load(sys.stdin.buffer)
answer = pkgutil.resolve_name(function)(*arguments)
with open(sys.argv[1], "wb") as file:
    pickle.dump(answer, file)
"""


@dataclass(frozen=True)
class Outcome:
    """How a process ended."""

    status: int
    errors: str
    answer: object  # None unless the function returned
    log: set[str]  # the instructions and packets that the emulator met


def require_rocm():
    """Only `emulate` itself installs anything, so that running the tests never downloads."""
    if not os.environ.get("DMABENCH_TEST_ROCM"):
        pytest.skip("AMD's runtime is absent: DMABENCH_TEST_ROCM is not set")


def _environment():
    folders = [str(HERE / "programs"), *filter(None, [os.getenv("PYTHONPATH")])]
    return os.environ | {"PYTHONPATH": os.pathsep.join(folders)}


def attempt(function, *arguments, architecture="gfx942", variables=None):
    """Calls `function`, which is given as module:name, however its process may end."""
    require_rocm()
    with tempfile.TemporaryDirectory() as scratch:
        answer, log = Path(scratch, "answer"), Path(scratch, "log")
        log.touch()
        settings = {
            "DMABENCH_EMULATOR_ARCHITECTURE": architecture,
            "DMABENCH_EMULATOR_LOG": str(log),
        }
        finished = subprocess.run(
            [sys.executable, EMULATE, sys.executable, "-P", "-c", _CALL, answer],
            input=pickle.dumps((function, arguments)),
            capture_output=True,
            cwd=scratch,
            env=_environment() | settings | (variables or {}),
            timeout=1200,
        )
        return Outcome(
            finished.returncode,
            finished.stderr.decode(errors="replace"),
            pickle.loads(answer.read_bytes()) if answer.exists() else None,
            set(log.read_text().splitlines()),
        )


def succeed(function, *arguments, **options):
    outcome = attempt(function, *arguments, **options)
    assert outcome.status == 0, outcome.errors
    return outcome


def call(function, *arguments, **options):
    return succeed(function, *arguments, **options).answer


def dmabench_command(*arguments):
    own = [sys.executable, "-P", "-m", "dmabench", *map(str, arguments)]
    return [sys.executable, EMULATE, *own, "--backend", "hip", *PATIENCE]


def document_of(*arguments, status=0):
    """The result file of a dmabench command."""
    require_rocm()
    command = dmabench_command(*arguments, "--json", "-")
    finished = subprocess.run(
        command, capture_output=True, text=True, env=_environment(), timeout=1200
    )
    assert finished.returncode == status, finished.stderr
    return json.loads(finished.stdout)


def outcome_of(result):
    """An entry's verdict; or the name of AMD's known fault, if that is why it failed."""
    if result["verdict"] == "fail" and result.get("vendor_fault"):
        return result["vendor_fault"]
    return (
        "pass (partial)"
        if result["verdict"] == "pass" and result.get("partial")
        else result["verdict"]
    )


def surprises(results):
    """A line for each entry but the passes, AMD's known faults and the cases that cannot exist."""
    return [
        f"{one['pattern']} on {one['path']}: {one['verdict']}: {one['reason'] or one['findings']}"
        for one in results
        if one["verdict"] != "pass"
        and outcome_of(one) == one["verdict"]
        and not (one["verdict"] == "skipped" and one["reason"] in _CANNOT_EXIST)
    ]
