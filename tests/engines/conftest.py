import pytest
from c_libraries import CPP11, ROWS, build

from dmabench.runner.requests import Case, Limits


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    return build("whole.c", tmp_path_factory.mktemp("whole") / "libwhole.so")


@pytest.fixture(scope="session")
def unusual(tmp_path_factory):
    library = tmp_path_factory.mktemp("unusual") / "libunusual.so"
    return build("unusual.cpp", library, CPP11, "-pthread", "-fvisibility=hidden")


@pytest.fixture
def run(cpu, monkeypatch):
    """Runs an engine in the shared worker. Other keywords are its parameters."""

    def run(spec, one=ROWS, timed=False, timeout=60, **params):
        monkeypatch.setattr(cpu, "limits", Limits(timeout_seconds=timeout))
        return cpu.run(Case(one, spec, timed=timed, params=tuple(params.items())))

    return run
