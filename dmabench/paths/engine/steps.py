"""An engine as dmabench sees it, in any language: its steps, and the jobs that they take."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import partial
from typing import Any, NoReturn

from dmabench._native import Ledger
from dmabench.backends.device import Device
from dmabench.errors import Skip
from dmabench.paths.base import Task
from dmabench.verify.buffers import Buffer

StepFunction = Callable[[Any], object]  # it takes a job


class Step(IntEnum):
    """A step of an engine's life cycle. The shared progress has 0 when it is in none."""

    START = 1
    PREPARE = 2
    RUN = 3
    WAIT = 4
    RELEASE = 5
    STOP = 6

    @property
    def word(self) -> str:
        """Its name in an engine."""
        return self.name.lower()

    @property
    def place(self) -> str:
        """For the reason of a case that ended here."""
        return f"in the engine's {self.word} step"


class EngineError(Exception):
    """An engine's own error, where it has no Python exception to raise."""


def skip(reason: object) -> NoReturn:
    raise Skip(str(reason).strip() or "the engine gave no reason")


class Jobs(ABC):
    """Makes the jobs of one case, in an engine's language."""

    def __init__(self, task: Task) -> None:
        self._task = task

    @staticmethod
    @abstractmethod
    def for_worker(device: Device) -> object:
        """The job of `start` and `stop`."""

    @abstractmethod
    def new(self, dst: Buffer, src: Buffer | None, state: Any) -> object:
        """`state` is what `prepare` gave, or None."""

    @abstractmethod
    def record_in(self, job: Any, ledger: Ledger | None) -> None:
        """Starts or ends a job's recording. Once it has ended, no thread reaches the ledger."""

    @abstractmethod
    def staged_sizes(self, job: Any) -> Sequence[int]: ...


@dataclass(frozen=True)
class Engine:
    """A loaded engine. It always has a run step."""

    jobs: type[Jobs]
    functions: Mapping[Step, StepFunction]  # equal where two engines share a step
    version: Callable[[], str | None]  # it may be known only after `start`
    # If given, it makes each call of a function, as the pytest plugin must.
    caller: Callable[[StepFunction, object], object] | None = None

    def step(self, step: Step) -> StepFunction:
        """What to call for a step that the engine has."""
        function = self.functions[step]
        return partial(self.caller, function) if self.caller else function
