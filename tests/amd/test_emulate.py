"""The `emulate` command itself."""

import os
import subprocess
import sys

import pytest
from on_emulator import EMULATE, require_rocm


def emulate(*command, **variables):
    words = [sys.executable, EMULATE, *command]
    return subprocess.run(words, capture_output=True, text=True, env=os.environ | variables)


def test_with_no_command_it_says_how_to_use_it():
    finished = emulate()
    assert finished.returncode == 2 and finished.stderr.startswith("Usage: tests/amd/emulate")


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"DMABENCH_TEST_ROCM": "/absent"}, "/absent, which has no lib/libamdhip64.so"),
        ({"DMABENCH_EMULATOR_ARCHITECTURE": "gfx1100"}, "has gfx942 and gfx90a, not gfx1100"),
        ({"DMABENCH_TEST_ROCM": "", "PATH": ""}, "needs micromamba"),
    ],
)
def test_it_runs_nothing_if_it_cannot_be_set_up(variables, reason, tmp_path):
    finished = emulate("/bin/echo", "ran", XDG_CACHE_HOME=str(tmp_path), **variables)
    assert (finished.returncode, finished.stdout) == (2, "")
    assert reason in finished.stderr


@pytest.mark.slow
def test_the_commands_output_and_status_are_its_own():
    require_rocm()
    finished = emulate("sh", "-c", "echo ran; exit 7")
    assert (finished.returncode, finished.stdout) == (7, "ran\n")
