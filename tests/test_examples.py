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


def run_gate(folder, stand_in, *words):
    """`stand_in` is the shell script that the gate finds as `dmabench`."""
    (folder / "dmabench").write_text(f"#!/bin/sh\n{stand_in}\n")
    (folder / "dmabench").chmod(0o755)
    variables = os.environ | {"PATH": f"{folder}:{os.environ['PATH']}"}
    command = [EXAMPLES / "gate.sh", *words]
    return subprocess.run(command, cwd=folder, env=variables, timeout=240).returncode


def checking_only(pattern):
    """The whole catalogue is checked elsewhere."""
    return f'[ "$1" = check ] && set -- "$@" --only={pattern}; exec {shlex.join(COMMAND)} "$@"'


DRIVER_PATHS = "--path naive --path fused --path pitched --path batch"
SHARED = "--timeout 9 --stall-seconds=2 --max-chunks 5 --full --no-skips --wrap 'tool -a $HOME *'"


@pytest.mark.parametrize(
    ("given", "to_check"),
    [
        ("--backend cpu", f"--backend cpu {DRIVER_PATHS}"),
        ("--device=1 --backend=cpu", f"--device=1 --backend=cpu {DRIVER_PATHS}"),
        ("--backend cpu --device 1 --path 'my e.py:run' --path=a=b.py:run", None),
        (f"--backend cpu --path fused {SHARED}", None),
        (
            "--backend cpu w.toml --only 'halo-*' --only=a --set paged --sweep --rounds 5 --path x",
            "--backend cpu --path x",
        ),
        ("--backend cpu --only --path -- --device", f"--backend cpu {DRIVER_PATHS}"),
    ],
)
def test_the_gate_gives_each_step_its_words(tmp_path, given, to_check):
    words = shlex.split(given)
    assert (
        run_gate(tmp_path, 'printf "%s\\n" "$@" > "$1.words"', "a b.json", "--strict", *words) == 0
    )
    check, bench, compare = (
        (tmp_path / f"{step}.words").read_text().splitlines()[1:]
        for step in ("check", "bench", "compare")
    )
    assert check[:-4] == shlex.split(to_check or given)
    assert bench == ["--rounds", "3", "--json", "out/bench.json", *words]
    assert compare[:3] == ["a b.json", "out/bench.json", "--strict"]
    assert (tmp_path / "report.words").read_text().splitlines()[-2:] == ["--baseline", "a b.json"]


@pytest.mark.parametrize(
    "words", ["", "a.json", "a.json --path x", "a.json --backend", "--backend cpu"]
)
def test_the_gate_needs_a_baseline_and_a_backend(tmp_path, words):
    assert run_gate(tmp_path, "touch ran", *words.split()) == 2
    assert not (tmp_path / "ran").exists()


@pytest.mark.slow
@pytest.mark.parametrize(("function", "status"), [("run", 0), ("broken", 1)])
def test_the_gate_checks_an_engine_on_the_catalogue(tmp_path, function, status):
    (tmp_path / "flat.toml").write_text('[[pattern]]\nname="a"\nop="copy"\nshape=[64]\nitemsize=1')
    engine = f"{EXAMPLES}/engine.py:{function}"
    baseline = result_file(tmp_path / "baseline.json", [entry("a", engine)])
    words = [baseline, "--backend=cpu", "flat.toml", "--path", engine, "--rounds=1"]
    assert run_gate(tmp_path, checking_only("gather-4b"), *words) == status
    (checked,), (timed,) = (
        json.loads((tmp_path / f"out/{step}.json").read_text())["results"]
        for step in ("check", "bench")
    )
    assert (checked["path"], checked["verdict"] != "pass") == (engine, bool(status))
    assert timed["verdict"] == "pass"


@pytest.mark.slow
def test_the_gate_is_red_on_a_lost_case_and_keeps_no_stale_file(tmp_path):
    def gate(pattern, backend):
        baseline = result_file(tmp_path / "baseline.json", [entry(pattern)])
        words = [baseline, "--backend", backend, "--only=small-box"]
        return run_gate(tmp_path, checking_only("one-element"), *words)

    assert (gate("small-box", "cpu"), gate("gone", "cpu")) == (0, 1)
    assert "no longer passes" in (tmp_path / "out/compare.md").read_text()
    assert '"title":"Comparison"' in (tmp_path / "out/report.html").read_text()
    checked = json.loads((tmp_path / "out/check.json").read_text())["results"]
    assert [one["path"] for one in checked] == ["naive", "fused", "pitched", "batch"]
    assert gate("small-box", "no-such-backend") == 2 and not any((tmp_path / "out").iterdir())
