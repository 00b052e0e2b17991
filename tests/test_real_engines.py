"""The examples of Realm and MPI, on the whole catalogue, and the faults that the manual lists.

DMABENCH_TEST_ENGINES names a folder that .ci/get-engines has filled.
"""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, document_of, python_path

from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import sides

pytestmark = pytest.mark.slow

EXAMPLES = ROOT / "examples"
LIBMPI = {"mpich": "libmpi.so.12", "openmpi": "libmpi.so.40"}


@pytest.fixture(scope="module")
def packages():
    if not (folder := os.getenv("DMABENCH_TEST_ENGINES")):
        pytest.skip("DMABENCH_TEST_ENGINES is not set")
    return Path(folder).absolute()


@pytest.fixture(scope="module")
def realm(packages, tmp_path_factory):
    """The folder in which the example is built."""
    built = tmp_path_factory.mktemp("realm")
    variables = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    options = [f"-DRealm_DIR={packages}/python/legate/lib64/cmake/realm", "-DNO_DRIVER=ON"]
    for words in (["-S", EXAMPLES / "realm", "-B", built, *options], ["--build", built]):
        subprocess.run(["cmake", *words], env=variables, check=True)
    return built


def check(engine, status, env=None):
    """The engine's version, and by name the skips' reasons and the results that failed."""
    words = ["check", "--backend", "cpu", "--path", f"it={engine}"]
    document = document_of(*words, status=status, env=env)
    results = {result["pattern"]: result for result in document["results"]}
    assert results.keys() == {pattern.name for pattern in catalogue()}
    skipped = {name: one["reason"] for name, one in results.items() if one["verdict"] == "skipped"}
    failed = {n: one for n, one in results.items() if one["verdict"] not in ("pass", "skipped")}
    return document["environment"]["engines"]["it"], skipped, failed


def strides_in_use(pattern):
    return [
        stride
        for side in sides(pattern).values()
        for length, stride in zip(pattern.shape, side.strides, strict=True)
        if length != 1
    ]


def why_realm_cannot(pattern):
    if any(stride < 0 for stride in strides_in_use(pattern)):
        return "Realm's strides are unsigned"
    if sum(length != 1 for length in pattern.shape) > 6:
        return "more axes than REALM_MAX_DIM"
    return None


def test_realm_passes_all_that_it_can_express_but_aborts_on_nothing_to_move(realm):
    version, skipped, failed = check(f"{realm}/librealm_engine.so:realm", status=1)
    assert version.startswith("25.6.1-rc.4")
    reasons = {pattern.name: why_realm_cannot(pattern) for pattern in catalogue()}
    assert skipped == {name: reason for name, reason in reasons.items() if reason}
    assert failed.keys() == {pattern.name for pattern in catalogue() if 0 in pattern.shape}
    assert all("mark_terminated" in result["reason"] for result in failed.values())


@pytest.mark.parametrize(
    ("words", "status", "said"),
    [
        ("", 0, ": 0 wrong bytes"),
        ("-fill -itemsize 2 -shape 2 -dst 3 -offset 1", 0, ": 0 wrong bytes"),
        ("-shape 2,2,33 -src 33,66,1 -dst 66,33,1", 0, ": 0 wrong bytes"),
        ("-shape 0 -src 1 -dst 1", -6, "mark_terminated"),
        ("-src 5,-2", 2, "from 0 up"),
    ],
)
def test_realm_on_host_memory_without_dmabench(realm, words, status, said):
    command = [realm / "one_copy", "-host", *words.split()]
    finished = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert finished.returncode == status and said in finished.stdout + finished.stderr


def with_mpi(name, packages, scratch):
    """The variables that choose an MPI, whatever other one this machine has."""
    chosen = {"MPI4PY_LIBMPI": f"{packages}/{name}/lib/{LIBMPI[name]}", "TMPDIR": str(scratch)}
    return os.environ | python_path(packages / "python") | chosen


def test_mpich_passes_the_catalogue(packages, tmp_path):
    variables = with_mpi("mpich", packages, tmp_path)
    outcome = check(f"{EXAMPLES}/mpi/datatypes.py:Datatypes", status=0, env=variables)
    assert outcome == ("MPICH Version: 5.0.2", {}, {})


def test_open_mpi_fails_exactly_where_a_stride_is_minus_one(packages, tmp_path):
    variables = with_mpi("openmpi", packages, tmp_path)
    version, skipped, failed = check(f"{EXAMPLES}/mpi/datatypes.py:Datatypes", 1, variables)
    assert (version, skipped) == ("Open MPI v5.0.11", {})
    assert failed.keys() == {one.name for one in catalogue() if -1 in strides_in_use(one)}
    assert failed["reverse-1b"]["findings"][0]["kind"] == "wrong-data"


@pytest.mark.parametrize(("name", "packed"), [("mpich", "dcba"), ("openmpi", "defg")])
def test_a_stride_of_minus_one_without_dmabench(packages, tmp_path, name, packed):
    program, source = tmp_path / "backwards", EXAMPLES / "mpi/backwards.c"
    subprocess.run([packages / name / "bin/mpicc", source, "-o", program], check=True)
    assert subprocess.check_output([program], text=True, timeout=60) == f"{packed}\n"
