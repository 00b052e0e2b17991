"""What several test files need."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from dmabench.backends import default_backend
from dmabench.patterns.catalogue import catalogue, workloads
from dmabench.patterns.files import parse

ROOT = Path(__file__).parent.parent
BUILT_IN = {pattern.name: pattern for pattern in catalogue() + workloads()}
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


def pattern(**keys):
    table = {"name": "case", "op": "copy", "itemsize": 1, **keys}
    return parse(json.dumps({"pattern": [table]}).encode())[0]


def kinds(result):
    return {finding.kind for finding in result.findings}


def dmabench(*arguments, cwd=None, env=None):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, env=env, timeout=240)


def results_of(*arguments, status=0):
    finished = dmabench(*arguments, "--backend", "cpu", "--json", "-")
    assert finished.returncode == status, finished.stderr
    return json.loads(finished.stdout, parse_constant=pytest.fail)["results"]
