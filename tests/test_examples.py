import json
import os
import shlex
import shutil
import subprocess

import pytest
from support import COMMAND, ROOT, entry, result_file, results_of

EXAMPLES = ROOT / "examples"


@pytest.mark.parametrize(("function", "status"), [("run", 0), ("broken", 1)])
def test_the_python_engine(function, status):
    only = [
        word
        for glob in ("size-*", "signs-*", "fill-*", "*empty", "one-*")
        for word in ("--only", glob)
    ]
    only += ["--only", "unequal-pitches", "--only", "gather-*"]
    results = results_of(
        "check", *only, "--path", f"{EXAMPLES}/engine.py:{function}", status=status
    )
    failures = [entry for entry in results if entry["verdict"] != "pass"]
    assert {entry["findings"][0]["kind"] for entry in failures} == (
        {"src-offset"} if status else set()
    )


@pytest.mark.parametrize(
    ("flag", "plane_stride", "verdict"),
    [("-DRIGHT", 104, "pass"), ("-DBROKEN", 128, "pass"), ("-DBROKEN", 104, "stalled")],
)
def test_the_cpp_engine(tmp_path, flag, plane_stride, verdict):
    engine, box = tmp_path / "engine", tmp_path / "box.toml"
    subprocess.run(
        ["g++", "-std=c++17", "-Wall", "-Werror", flag, EXAMPLES / "engine.cpp", "-o", engine],
        check=True,
    )
    box.write_text((EXAMPLES / "box.toml").read_text().replace("104", str(plane_stride)))
    with subprocess.Popen(
        [engine, "4", "3", "2", str(plane_stride), "32"], stdout=subprocess.PIPE
    ) as log:
        command = [*COMMAND, "trace", box, "/dev/stdin", "--json", "-"]
        judged = subprocess.run(command, stdin=log.stdout, capture_output=True, timeout=60)
    assert json.loads(judged.stdout)["results"][0]["verdict"] == verdict
    assert judged.returncode == (verdict != "pass")


def test_the_pytest_plugin_gives_each_pattern_a_test(pytester):
    for name in ("engine.py", "test_engine.py", "box.toml"):
        shutil.copy(EXAMPLES / name, pytester.path)
    pytester.makepyfile(
        test_more="""
        import pytest

        @pytest.mark.dmabench(only="gather-4b")
        def test_broken(dmabench_case):
            dmabench_case.check("engine.py:broken")

        @pytest.mark.dmabench("box.toml")
        def test_own_file(dmabench_case):
            dmabench_case.check("engine:run")
        """
    )
    chosen = "padded-planes or test_more"
    outcome = pytester.runpytest_subprocess("-v", "-k", chosen, "--dmabench-backend", "cpu")
    outcome.assert_outcomes(passed=3, failed=1)
    outcome.stdout.fnmatch_lines_random(
        [
            "*test_engine?padded-planes-control? PASSED*",
            "*test_own_file?box? PASSED*",
            "src-offset: row 0*",
        ]
    )


@pytest.mark.slow
def test_the_gate_is_red_on_a_lost_case_and_keeps_no_stale_file(tmp_path):
    # The whole catalogue is checked elsewhere.
    script = f'[ "$1" = check ] && set -- "$@" --only=one-element; exec {shlex.join(COMMAND)} "$@"'
    (tmp_path / "dmabench").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "dmabench").chmod(0o755)
    variables = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}"}

    def gate(pattern, backend):
        baseline = result_file(tmp_path / "baseline.json", [entry(pattern)])
        words = [EXAMPLES / "gate.sh", baseline, "--backend", backend, "--only=small-box"]
        return subprocess.run(words, cwd=tmp_path, env=variables, timeout=240).returncode

    assert (gate("small-box", "cpu"), gate("gone", "cpu")) == (0, 1)
    assert "no longer passes" in (tmp_path / "out/compare.md").read_text()
    assert gate("small-box", "no-such-backend") == 2 and not any((tmp_path / "out").iterdir())
