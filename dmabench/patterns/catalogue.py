"""The catalogue that `check` runs, and the workloads that `bench` times."""

from importlib import resources

from dmabench.patterns.corners import corners
from dmabench.patterns.files import parse
from dmabench.patterns.model import Pattern
from dmabench.patterns.sweeps import sweeps
from dmabench.patterns.twins import twins


def catalogue() -> list[Pattern]:
    return regressions() + sweeps() + corners() + twins()


def regressions() -> list[Pattern]:
    return _shipped("regressions.toml")


def workloads() -> list[Pattern]:
    return _shipped("workloads.toml")


def paged() -> list[Pattern]:
    return _shipped("paged.toml")


def _shipped(name: str) -> list[Pattern]:
    return parse((resources.files(__package__) / "data" / name).read_bytes())
