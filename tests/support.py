"""What several test files need."""

import json
import subprocess
import sys
from pathlib import Path

import emulator
import pytest

from dmabench.backends import default_backend
from dmabench.patterns.catalogue import catalogue, workloads
from dmabench.patterns.files import parse

ROOT = Path(__file__).parent.parent
BUILT_IN = {pattern.name: pattern for pattern in catalogue() + workloads()}
COMMAND = [sys.executable, "-P", "-m", "dmabench"]


def require_backend(name):
    if name == "cuda" and default_backend() != "cuda":
        pytest.skip("this machine has no NVIDIA GPU")
    return emulator.SPEC if name == "emulated" else name


def pattern(**keys):
    table = {"name": "case", "op": "copy", "itemsize": 1, **keys}
    return parse(json.dumps({"pattern": [table]}).encode())[0]


def kinds(result):
    return {finding.kind for finding in result.findings}


def dmabench(*arguments, cwd=None):
    command = [*COMMAND, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, cwd=cwd, timeout=240)


def results_of(*arguments, status=0):
    finished = dmabench(*arguments, "--backend", "cpu", "--json", "-")
    assert finished.returncode == status, finished.stderr
    return json.loads(finished.stdout, parse_constant=pytest.fail)["results"]
