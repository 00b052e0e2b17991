"""Finds out whether an engine can be timed without its submission, as built-in paths are.

Submission is the host's time to issue the work; the timer hides it by holding the stream with a
gate. That is fair only if the engine does nothing but queue work on `job.stream`. Each function
here gives a reason why it is not fair, or None. Nothing can deadlock, since the gate gives up by
itself.
"""

import statistics
import time
from collections.abc import Sequence

from dmabench.backends.gate import Gate
from dmabench.measure.timer import Sample
from dmabench.runner.checked_path import CheckedPath
from dmabench.verify.checker import Checker

PROMPT_SECONDS = 2e-3  # any longer, and the host is likely to be doing a part of the transfer
_LONGEST_WATCH_SECONDS = 0.02
_WAITS = "the engine waits for its stream"
# How much of the device's time may go unexplained: a launch's own latency, and some noise.
_LATENCY_SECONDS, _NOISE = 20e-6, 0.1


def has_a_wait_step(checked: CheckedPath) -> str | None:
    """Objects if the engine says that its work is done only once the host has waited for it."""
    return "the engine has a wait step" if checked.path.waits_on_host else None


def slow_to_return(included: Sequence[Sample]) -> str | None:
    """Objects if the engine takes long enough to be doing some of the work on the host."""
    if statistics.median(sample.submit_seconds for sample in included) > PROMPT_SECONDS:
        return f"the engine takes over {PROMPT_SECONDS * 1e3:g} ms to return"
    return None


def works_behind_the_gate(
    checked: CheckedPath, gate: Gate, included: Sequence[Sample]
) -> str | None:
    """Runs the prepared path with its stream held, and looks at the destination from another."""
    wall_seconds = statistics.median(sample.wall_seconds or 0 for sample in included)
    workspace, omitted = checked.workspace, checked.path.omitted
    with checked.stream.device.new_stream() as beside, Checker(beside) as observer:
        # Allocating, or loading a kernel, may wait for the whole device. So that happens now.
        workspace.is_destination_written(omitted, observer)
        with checked.running(), gate.holding(checked.stream):
            checked.path.run()
            waited = gate.timed_out
            time.sleep(min(2 * wall_seconds, _LONGEST_WATCH_SECONDS))
            was_written = workspace.is_destination_written(omitted, observer)
            was_held = not gate.timed_out
        checked.wait()
    if waited:
        return _WAITS
    if not was_held:
        return "the stream could not be held long enough to see whether the engine writes early"
    if was_written:
        return "the engine writes from the host, or on a stream of its own"
    return None


def escaped_the_timer(hidden: Sequence[Sample], included: Sequence[Sample]) -> str | None:
    """Objects if the hidden samples missed some of the engine's work, or it waited.

    Work such as packing may start early on another stream, and leave the destination alone.
    """
    if any(sample.gate_timed_out for sample in hidden):
        return f"{_WAITS} at times"
    after_return = statistics.median(sample.seconds - sample.submit_seconds for sample in included)
    seconds = statistics.median(sample.seconds for sample in hidden)
    if seconds * (1 + _NOISE) + _LATENCY_SECONDS < after_return:
        return "a part of the engine's work starts before its stream does"
    return None
