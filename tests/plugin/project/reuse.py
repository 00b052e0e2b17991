"""Each test's engine logs its worker, and how many sizes that worker has planned."""

import os
from pathlib import Path

import mover
import pytest

pytestmark = pytest.mark.dmabench("tiny.toml")
FOLDER = Path(__file__).parent


def logged(job):
    mover.run(job)
    (FOLDER / "last").write_text(f"{os.getpid()} {len(mover.PLANS)}")


@pytest.fixture(autouse=True)
def keep_log(request):
    yield
    with (FOLDER / f"{request.node.originalname}.log").open("a") as log:
        print((FOLDER / "last").read_text(), file=log)


def test_unpatched(dmabench_case):
    dmabench_case.check(logged)


def test_patched(dmabench_case, monkeypatch):
    class Planner:
        def __call__(self, size):
            return size

    monkeypatch.setattr(mover, "plan", Planner())
    monkeypatch.setenv("MOVER_SHORT", "0")
    dmabench_case.check(logged)


def test_closure(dmabench_case):
    name = dmabench_case.pattern.name
    dmabench_case.check(lambda job: job.pattern.name == name and logged(job))


def test_new_state_each_time(dmabench_case, monkeypatch):
    monkeypatch.setenv("MOVER_PATTERN", dmabench_case.pattern.name)
    dmabench_case.check(logged)
    oldest = (FOLDER / "test_unpatched.log").read_text().split()[0]
    assert not Path("/proc", oldest).exists()
