"""The real asv, with this repository's suite and plugin, on a stand-in for the product."""

import json
import os
import runpy
import shutil
import socket
import subprocess
import sys
import zlib

import pytest
from support import BUILT_IN, ROOT

import dmabench
from dmabench.analysis.comparison import Change, compare
from dmabench.analysis.pairing import pairs_named
from dmabench.benchmarks import measuring, new_shape, suite
from dmabench.patterns.catalogue import paged, workloads
from dmabench.patterns.files import as_toml, load
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.results.history import SUITE_PATTERNS, read_history

pytest.importorskip("asv")

INSTALL = (
    "import shutil, sys, sysconfig; "
    "shutil.copytree(sys.argv[1] + '/dmabench', sysconfig.get_path('purelib') + '/dmabench', "
    "dirs_exist_ok=True)"
)


class Project:
    def __init__(self, folder):
        self.folder = folder / "project"
        shutil.copytree(ROOT / "dmabench/benchmarks", self.folder / "dmabench/benchmarks")
        shutil.copy(ROOT / "asv_plugin.py", self.folder)
        for script in ("one_call.py", "new_shape.py"):
            (self.folder / "dmabench/benchmarks" / script).write_text(
                "if __name__ == '__main__': print(*[1e-6] * 11)"
            )
        with (self.folder / "dmabench/benchmarks/measuring.py").open("a") as measuring_file:
            measuring_file.write('WORKLOADS, BACKENDS = ("small-box",), ("cpu", "hip")\n')
        (self.folder / "dmabench/kernels").mkdir()
        for name in ("dmabench/__init__.py", "dmabench/kernels/__init__.py"):
            (self.folder / name).touch()
        settings = json.loads((ROOT / "asv.conf.json").read_text())
        settings |= {"build_command": [], "uninstall_command": []}
        settings["install_command"] = [f'python -c "{INSTALL}" {{build_dir}}']
        (self.folder / "asv.conf.json").write_text(json.dumps(settings))
        self.variables = os.environ | {"STAND_IN_MARK": str(folder / "mark")}
        self.variables["PYTHONDONTWRITEBYTECODE"] = "1"
        self._git("init", "-q")

    def _git(self, *words):
        who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        subprocess.run(["git", *who, *words], cwd=self.folder, check=True)

    def commit(self, behaviour):
        text = (ROOT / "tests/benchmarks/stand_in.py").read_text()
        (self.folder / "dmabench/__main__.py").write_text(text.replace("steady", behaviour, 1))
        self._git("add", "dmabench")
        self._git("commit", "-q", "--allow-empty", "-m", behaviour)

    def asv(self, *words, **variables):
        command = [sys.executable, "-P", "-m", "asv", *words]
        where = {"cwd": self.folder, "env": self.variables | variables}
        return subprocess.run(command, capture_output=True, text=True, timeout=240, **where)

    def newest(self):
        return [run for run in read_history(self.folder / "results") if run.ran][-1]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return Project(tmp_path_factory.mktemp("asv"))


def test_the_suite_covers_every_kernel_family():
    def families(patterns):
        return {plan_kernel(transfer_of(pattern), H200).family for pattern in patterns}

    assert families(map(BUILT_IN.get, measuring.REFERENCE_WORKLOADS)) == families(workloads())


def test_the_suites_own_patterns_reach_the_gather_and_splice_kernels():
    own = load(measuring.PATTERN_FILES[-1])
    assert tuple(one.name for one in own) == measuring.OWN_WORKLOADS
    assert SUITE_PATTERNS == measuring.OWN_WORKLOADS + measuring.PAGED_WORKLOADS
    _, gather, splice = (plan_kernel(transfer_of(one), H200) for one in own)
    assert (gather.source, splice.source, splice.defines["SPLICE"]) == ("gather.cu", "rows.cu", 1)


def test_a_changed_workload_needs_a_new_version():
    text = "".join(as_toml(BUILT_IN[name]) for name in measuring.REFERENCE_WORKLOADS)
    assert (suite.Workloads.version, suite.Workloads.unit) == ("1", "seconds")
    assert zlib.crc32(text.encode()) == 0x17370219
    own = "".join(map(as_toml, load(measuring.PATTERN_FILES[-1])))
    assert zlib.crc32(own.encode()) == 0x4452C18A
    by_index = "".join(as_toml(one) for one in paged() if one.name in measuring.PAGED_WORKLOADS)
    assert zlib.crc32(by_index.encode()) == 0x43A9EF2E


def test_a_commit_from_before_index_lists_skips_the_paged_workloads(monkeypatch):
    assert measuring._has_index_lists()
    monkeypatch.setattr(measuring, "_has_index_lists", lambda: False)
    monkeypatch.setattr(measuring, "ARRAY_BACKENDS", ())
    monkeypatch.setenv("DMABENCH_ASV_ONLY", "kv-move-4k")
    found = {"cpu": measuring._measure("cpu")}
    suite.Workloads().setup(found, "small-box", "fused", "cpu")
    with pytest.raises(NotImplementedError, match="no index lists"):
        suite.Workloads().setup(found, "kv-move-4k", "fused", "cpu")


@pytest.mark.parametrize("layout", measuring.LAYOUTS)
def test_a_new_shape_is_never_timed_twice_and_wrong_data_gives_no_time(monkeypatch, layout):
    shapes = []

    def copy(dst, src):
        shapes.append(src.shape)
        dst[...] = src

    monkeypatch.setattr(dmabench, "copy", copy)
    assert len(new_shape.samples_on("cpu", layout)) + 1 == len(set(shapes)) == len(shapes) > 100
    monkeypatch.setattr(dmabench, "copy", lambda dst, src: copy(dst[:1], src[:1]))
    with pytest.raises(SystemExit, match="wrong data"):
        new_shape.samples_on("cpu", layout)


def test_a_run_with_the_newer_benchmarks_compares_with_older_runs_and_with_a_file(tmp_path):
    (stored,) = ROOT.glob("results/*/9cadc7f7-*.json")
    document = json.loads(stored.read_text())
    document |= {"commit_hash": "f" * 40, "date": document["date"] + 1}
    seconds, params = document["results"]["suite.Workloads.track_seconds"][:2]
    cases = len(params[1]) * len(params[2])
    for name in SUITE_PATTERNS:
        params[0].append(repr(name))
        seconds += seconds[:cases]
    layouts = list(map(repr, measuring.LAYOUTS))
    document["results"]["suite.Workloads.track_seconds"] = [seconds, params]
    document["results"]["suite.Workloads.track_new_shape"] = [[7e-5, 9e-5], [layouts, ["'cuda'"]]]
    (tmp_path / "box").mkdir()
    shutil.copy(stored, tmp_path / "box")
    (tmp_path / "box/newer.json").write_text(json.dumps(document))

    ((a, b),) = pairs_named("cuda,9cadc7f", "cuda,fffffff", tmp_path)
    comparison = compare(a.report, b.report)
    added = {case.pattern for case in comparison.cases if case.change is Change.ADDED}
    assert added == {*SUITE_PATTERNS, "(new shape, swapped)", "(new shape, innermost)"}
    assert not comparison.regressions

    a.report.results = [one for one in a.report.results if one.pattern in BUILT_IN]
    (tmp_path / "bench.json").write_text(json.dumps(a.report.document()))
    ((a, b),) = pairs_named("cuda,fffffff", str(tmp_path / "bench.json"), tmp_path)
    assert not compare(a.report, b.report).regressions


def test_importing_the_suite_touches_no_driver():
    probe = "import sys; from benchmarks import new_shape, one_call, suite; print(*sys.modules)"
    loaded = subprocess.check_output(
        [sys.executable, "-c", probe], cwd=ROOT / "dmabench", text=True
    )
    assert not {"dmabench", "cupy", "rocm"} & set(loaded.split())


def test_the_suite_gives_asv_the_samples_of_bench(monkeypatch):
    monkeypatch.setenv("DMABENCH_ASV_ONLY", "small-box")
    monkeypatch.setenv("DMABENCH_BACKENDS", "cpu")
    benchmarks = suite.Workloads()
    found = benchmarks.setup_cache()
    tracked = benchmarks.track_seconds(found, "small-box", "fused", "cpu")
    assert tracked["samples"] == found["cpu"].entries["small-box", "fused"]["samples"]
    assert min(len(tracked["samples"]), len(benchmarks.track_one_call(found, "cpu")["samples"])) > 9
    for layout in measuring.LAYOUTS:
        benchmarks.setup(found, layout, "cpu")
        assert len(benchmarks.track_new_shape(found, layout, "cpu")["samples"]) > 100
    with pytest.raises(NotImplementedError):
        benchmarks.setup(found, "small-box", "fused", "hip")


@pytest.mark.parametrize(
    ("case", "least"),
    [
        ("track_seconds 'rows-odd' 'fused' 'cuda'", 1.1),
        ("track_seconds 'rows-odd' 'naive' 'cuda'", 1.5),
        ("track_seconds 'rows-odd' 'fused' 'cpu'", 1.5),
        ("track_seconds 'upload-rows-64' 'fused' 'hip'", 1.5),
        ("track_one_call 'cuda'", 1.5),
        ("track_new_shape 'swapped' 'cuda'", 1.5),
    ],
)
def test_continuous_allows_for_the_host_only_where_it_counts(case, least):
    plugin, key = runpy.run_path(ROOT / "asv_plugin.py"), tuple(case.split())
    for ratio, suspects in ((least - 0.01, []), (least + 0.01, [key])):
        plugin["_ratios"][key] = ratio
        assert plugin["_slowest_cases"](1.1, 1.5) == suspects


@pytest.mark.slow
def test_a_run_stores_samples_under_the_hardware_and_nothing_private(project):
    project.commit("steady")
    assert project.asv("run").returncode == 0
    run = project.newest()
    assert {len(result.timing.samples) for result in run.report.results} == {11}
    assert run.report.results[0].timing.ceiling_seconds == 5e-4 and run.backend == "cpu"
    stored = "".join(
        file.read_text() for file in (project.folder / "results" / run.machine).iterdir()
    )
    assert "NaN" in stored and socket.gethostname() not in stored and "/" not in stored
    assert project.asv("publish").returncode == 0


@pytest.mark.slow
def test_continuous_is_red_on_a_slowdown_that_comes_again(project):
    project.commit("steady")
    for behaviour, status in (("slow", 1), ("steady", 0), ("slow once", 0)):
        project.commit(behaviour)
        finished = project.asv("continuous", "HEAD^", "HEAD")
        assert finished.returncode == status, finished.stdout
    (project.folder / "results/other").mkdir()
    (project.folder / "results/other/machine.json").write_text('{"machine": "other", "version": 1}')
    assert "2.00" in project.asv("compare", "HEAD~3", "HEAD~2").stdout


@pytest.mark.slow
@pytest.mark.parametrize(
    ("behaviour", "words", "variables"),
    [
        ("skipping", [], {}),
        ("crashing at exit", [], {}),
        ("steady", [], {"DMABENCH_BACKENDS": "cpu,hip"}),
        ("wrong once", ["--interleave-rounds", "--attribute=rounds=2"], {}),
    ],
)
def test_a_run_is_red_and_stores_no_number(project, behaviour, words, variables, tmp_path):
    project.commit(behaviour)
    assert (
        project.asv("run", *words, STAND_IN_MARK=str(tmp_path / "mark"), **variables).returncode
        == 2
    )
    results = project.newest().report.results
    (result,) = (one for one in results if (one.pattern, one.path) == ("small-box", "fused"))
    assert result.failed and not result.timing


@pytest.mark.slow
def test_an_existing_environment_must_hold_the_commit_and_has_no_path_in_its_name(project):
    project.commit("slow")
    project.commit("steady")
    assert project.asv("run").returncode == 0
    (python,) = project.folder.glob(".asv/env/*/bin/python")
    refused = project.asv("run", f"--environment=existing:{python}", "--set-commit-hash=HEAD^")
    assert refused.returncode == 1 and "dmabench/__main__.py differs" in refused.stdout
    saved = project.asv("run", f"--environment=existing:{python}", "--set-commit-hash=HEAD")
    assert saved.returncode == 0, saved.stdout
    (file,) = project.folder.glob("results/*/*-existing-py3.*.json")
    assert "/" not in file.read_text()


def test_the_committed_history_names_no_folder_and_reaches_back():
    runs = [run for run in read_history(ROOT / "results") if run.ran and run.backend == "cuda"]
    assert len({run.commit for run in runs}) >= 3
    assert all(result.timing for run in runs for result in run.report.results)
    results = runs[-1].report.results
    assert {one.pattern for one in results if one.timing.host_memory} == {
        *("upload-rows-64", "kv-swap-in-layer-first-32k"),
        *("(new shape, swapped)", "(new shape, innermost)"),
    }
    assert not compare(*(run.report for run in runs[2:4])).regressions  # the host's noise alone
    assert not any("/" in file.read_text() for file in ROOT.glob("results/*/*.json"))
