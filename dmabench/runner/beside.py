"""Times a transfer beside each load, with a load that lasts as long as the transfer does.

    load       |====|====|====|====|====|
    transfer   |===================|
               ^ the shared start

A load that ended early would hide the transfer's slowdown, and a far longer one would dilute its
own. So it starts out a little longer than the transfer, and is doubled until it ends last.
"""

import statistics
from collections.abc import Callable, Sequence
from functools import partial

from dmabench._native import SharedProgress
from dmabench.measure.loads import Loads
from dmabench.measure.sampling import take_samples
from dmabench.measure.timer import Sample
from dmabench.results import Beside, Load, Submission
from dmabench.results.timing import SHORTEST_SECONDS
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Phase, enter

LONGEST_LOAD_SECONDS = 1.0
_MARGIN = 1.25
_DOUBLINGS = 3
_FAR_LONGER = 4
_GOOD_OVERLAP = 0.9
_ALLOWED_LOAD_SLOWDOWN = 4  # by the watchdog

# Prepares the buffers, calls the function that times the path, and checks the memory.
Verified = Callable[[Callable[[], Sample]], Sample]


class BesideRuns:
    """One case's samples beside the loads. `notes` says where the overlap was poor."""

    def __init__(
        self, loads: Loads, checked: CheckedPath, verified: Verified, submission: Submission
    ) -> None:
        self._loads, self._checked = loads, checked
        self._verified, self._submission = verified, submission
        self.notes: list[str] = []
        self.gate_timed_out = False

    def measure(self) -> tuple[Beside, ...]:
        # An engine that skips in the middle of a sample leaves the load running.
        self._checked.owner.callback(self._loads.stream.synchronize)
        _, alone_seconds = self._medians(partial(self._together, Load.COMPUTE, 0))
        return tuple(self._beside(load, alone_seconds) for load in Load)

    def _beside(self, load: Load, alone_seconds: float) -> Beside:
        lengths = load_lengths(alone_seconds, self._loads.shortest_seconds)
        enough = next((one for one in lengths if self._load_ends_last(load, one)), None)
        # If none does, the longest would only make the overlap look better than it is.
        length = enough or lengths[0]
        load_alone_seconds, _ = self._medians(partial(self._load_alone, load, length))
        load_seconds, seconds = self._medians(partial(self._together, load, length))
        overlap = min(load_seconds / seconds, 1)
        if not enough and lengths[-1] >= _FAR_LONGER * alone_seconds:
            self.notes.append(
                f"poor overlap: the transfer outlasted even a far longer {load} load, so it waits "
                "for other streams, or gets little room beside them"
            )
        elif not enough or overlap < _GOOD_OVERLAP:
            self.notes.append(
                f"poor overlap: the {load} load ran for only {overlap:.0%} of the transfer's time"
            )
        return Beside(
            load,
            slowdown=seconds / alone_seconds,
            load_slowdown=load_seconds / load_alone_seconds,
            seconds=seconds,
            alone_seconds=alone_seconds,
            load_seconds=load_seconds,
            load_alone_seconds=load_alone_seconds,
            poor_overlap=not enough or overlap < _GOOD_OVERLAP,
        )

    def _load_ends_last(self, load: Load, length: float) -> bool:
        load_seconds, seconds = self._together(load, length).stream_seconds
        return load_seconds >= seconds

    def _load_alone(self, load: Load, length: float) -> Sample:
        return self._loads.time_alone(load, self._blocks(load, length))

    def _together(self, load: Load, length: float) -> Sample:
        checked, blocks = self._checked, self._blocks(load, length)

        def timed() -> Sample:
            _allow_for_load(checked.progress, length)
            job = checked.stream, checked.path.run
            return self._loads.time(load, blocks, job, self._submission)

        return self._verified(timed)

    def _blocks(self, load: Load, length: float) -> int:
        enter(self._checked.progress, Phase.PREPARING)  # a load's own time is not the path's
        return self._loads.blocks_for(load, length) if length else 0

    def _medians(self, sample: Callable[[], Sample]) -> list[float]:
        """Of the load's times, and of the transfer's."""
        samples = take_samples(sample)
        self.gate_timed_out |= any(one.gate_timed_out for one in samples)
        columns = zip(*(one.stream_seconds for one in samples), strict=True)
        return [max(statistics.median(column), SHORTEST_SECONDS) for column in columns]


def load_lengths(transfer_seconds: float, shortest_seconds: float) -> Sequence[float]:
    """The lengths of load to try, in seconds, from the shortest up."""
    first = max(_MARGIN * transfer_seconds, shortest_seconds)
    return sorted({min(first * 2**k, LONGEST_LOAD_SECONDS) for k in range(_DOUBLINGS + 1)})


def _allow_for_load(progress: SharedProgress, seconds: float) -> None:
    """Adds to what the watchdog grants at the path's next sign of progress.

    `announce` would also start the stall clock, for an engine that gives no such signs.
    """
    progress.allowance_seconds += _ALLOWED_LOAD_SLOWDOWN * seconds
