import pytest
from support import require_backend

from dmabench.backends import default_backend
from dmabench.runner.requests import Limits
from dmabench.runner.supervisor import Supervisor

pytest_plugins = ["pytester"]


@pytest.hookimpl(optionalhook=True)
def pytest_xdist_auto_num_workers():
    """A shared GPU would upset its timer's tests, and each worker may hold buffers of 4 GiB."""
    return 2 if default_backend() == "cpu" else 0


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
