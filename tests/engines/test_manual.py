"""The examples of docs/engines.md, built and run from the page's own text."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from brute_force import small_patterns
from c_libraries import VARIED
from support import INCLUDE, ROOT, dmabench

PAGE = (ROOT / "docs/engines.md").read_text()
WITH_OUR_COMMANDS = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"


def blocks_under(heading):
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    return re.findall(r"```\w+\n(.*?)```", section, re.DOTALL)


def save(block, folder):
    """A file's first line is a comment with its name."""
    (file := folder / block.split()[1]).write_text(block)
    return file


def test_include_dir_has_both_headers():
    folder = Path(dmabench("include-dir").stdout.strip())
    for name in ("dmabench.h", "trace_log.h"):
        assert (folder / name).read_bytes() == (INCLUDE / name).read_bytes()


@pytest.mark.parametrize(
    ("heading", "name"), [("A Python function", "run"), ("The life cycle", "Engine")]
)
def test_the_python_engines(run, tmp_path, heading, name):
    file = save(blocks_under(heading)[0], tmp_path)
    assert {run(f"{file}:{name}", one).verdict for one in VARIED} == {"pass"}


def test_the_engine_for_index_lists(run, tmp_path):
    file = save(blocks_under("Index lists and one buffer")[0], tmp_path)
    for one in [*small_patterns(45), *VARIED]:
        assert run(f"{file}:run", one).verdict == "pass", one


def test_the_cpp_project_is_short():
    assert 0 < "".join(blocks_under("A C++ project")).count("\n") <= 30


@pytest.mark.slow
def test_the_cpp_project_is_a_gate(tmp_path):
    if not shutil.which("cmake", path=WITH_OUR_COMMANDS):
        pytest.skip("cmake is not installed")
    (project := tmp_path / "my project").mkdir()
    *files, command = blocks_under("A C++ project")
    source, lists = (save(block, project) for block in files)

    def gate():
        variables = os.environ | {"PATH": WITH_OUR_COMMANDS}
        return subprocess.run(
            command, shell=True, cwd=project, env=variables, capture_output=True, text=True
        )

    finished = gate()
    assert finished.returncode == 0, finished.stdout + finished.stderr
    assert re.search(r"dmabench\.my_engine \.* +Passed", finished.stdout)

    source.write_text(source.read_text().replace(", chunk.bytes);", ", chunk.bytes - 1);"))
    lists.write_text(lists.read_text().replace("cpu)", "cpu NAME few --only gather-*)"))
    finished = gate()
    assert finished.returncode and "few (Failed)" in finished.stdout
    assert "mine:my_engine" in finished.stdout and "wrong-data" in finished.stdout
