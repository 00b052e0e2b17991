"""The catalogue that `check` runs, and the workloads that `bench` times."""

from importlib import resources

from dmabench.patterns.building import copy_of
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


def chunk_sweep() -> list[Pattern]:
    """One payload, packed from ever longer chunks with gaps as long as themselves."""
    payload_bytes = 64 << 20
    return [
        copy_of(f"chunk-{size}", [payload_bytes // size, size], 1, [2 * size, 1])
        for size in (4**power for power in range(1, 14))
    ]


def _shipped(name: str) -> list[Pattern]:
    return parse((resources.files(__package__) / "data" / name).read_bytes())
