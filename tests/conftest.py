import os

import pytest
from support import require_backend

from dmabench.fused.tuning import current_tuning
from dmabench.runner.requests import Limits
from dmabench.runner.supervisor import Supervisor

pytest_plugins = ["pytester"]
# The tests start hundreds of processes, and in each NumPy's threads would spin for a while.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """Each starts processes of its own, and may hold buffers of 4 GiB. They share any GPU."""
    # Three even on two cores, since many tests wait for a watchdog or a worker.
    return min(max(len(os.sched_getaffinity(0)) // 2, 3), 8)


@pytest.fixture(autouse=True)
def fresh_tuning():
    """A process reads the tuning's variables once, and some tests set them."""
    current_tuning.cache_clear()


@pytest.fixture(scope="session")
def supervisors():
    """One worker for each backend, shared by all the tests."""
    started = {}

    def supervisor(backend):
        if backend not in started:
            started[backend] = Supervisor(require_backend(backend), [], Limits())
        return started[backend]

    yield supervisor
    assert [one.finish() for one in started.values()] == [None] * len(started)


@pytest.fixture
def cpu(supervisors):
    return supervisors("cpu")
