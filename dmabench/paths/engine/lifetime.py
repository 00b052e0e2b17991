"""Takes engines through their steps, and starts and stops each once in this process."""

from collections.abc import Callable
from functools import partial

from dmabench._native import SharedProgress
from dmabench.backends.device import Device
from dmabench.errors import Skip
from dmabench.paths.engine.steps import Engine, EngineError, Step, StepFunction

# Engines may share a runtime, which can start only once. So these go by function, not by engine.
_STARTED: dict[StepFunction, str | None] = {}  # with the reason, if it skipped
_STOPS: dict[StepFunction, Callable[[SharedProgress], object]] = {}


def take_step(engine: Engine, step: Step, job: object, progress: SharedProgress) -> object:
    """Calls a step, if the engine has it. A hang or an error leaves it named in `progress`."""
    if step not in engine.functions:
        return None
    progress.engine_step = step
    try:
        outcome = engine.step(step)(job)
    except Skip as skip:
        if step in (Step.RELEASE, Step.STOP):  # a skip would hide the verdict
            raise EngineError(f"it is too late to skip: {skip}") from None
        raise
    progress.engine_step = 0
    return outcome


def start(engine: Engine, device: Device, progress: SharedProgress) -> None:
    """Starts an engine, unless that is done. If its start skipped, every call raises Skip."""
    if (function := engine.functions.get(Step.START)) is not None:
        if function not in _STARTED:
            _STARTED[function] = _reason_not_to_start(engine, device, progress)
        if reason := _STARTED[function]:
            raise Skip(reason)
    if (function := engine.functions.get(Step.STOP)) is not None and function not in _STOPS:
        _STOPS[function] = partial(take_step, engine, Step.STOP, engine.jobs.for_worker(device))


def _reason_not_to_start(engine: Engine, device: Device, progress: SharedProgress) -> str | None:
    try:
        take_step(engine, Step.START, engine.jobs.for_worker(device), progress)
    except Skip as skip:
        return str(skip)
    return None


def stop_all(progress: SharedProgress) -> None:
    """Stops the engines that have started, the last one first."""
    while _STOPS:
        _STOPS.popitem()[1](progress)
