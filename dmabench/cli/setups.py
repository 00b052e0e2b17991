"""From the options that commands share to how a worker is started, and what it is asked."""

import shlex
from collections.abc import Iterable

from dmabench.diagnostics.numa import asked_node
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import Pattern, is_in_place, is_indexed
from dmabench.ranks import own_rank
from dmabench.runner.requests import ConcurrencyCheck, Setup
from dmabench.runner.selftest import CONCURRENCY_CHECKS

# The faults that only one kind of pattern can have, with the set that holds that kind.
_KINDS_NEEDED = {
    Fault.UNPERMUTED_RUN: ("indexed", is_indexed),
    Fault.PADDING_WRITTEN: ("indexed", is_indexed),
    Fault.IN_PLACE_SKIPPED: ("in-place", is_in_place),
}


def worker_setup(
    device: int | None,
    profiler: bool = False,
    wrap: str | None = None,
    threads: int = 1,
    streams: int = 1,
    more_devices: tuple[int, ...] | None = (),
) -> Setup:
    """With no device named, a rank of a cluster job takes its local one."""
    # So that a bad variable is refused now, and does not crash each case.
    current_tuning()
    asked_node()
    try:
        words = tuple(shlex.split(wrap or ""))
    except ValueError as error:
        raise InputError(f"--wrap {wrap}: {error}") from None
    if wrap is not None and not words:
        raise InputError("--wrap: must name a command")
    rank = own_rank() if device is None else None
    number = rank.local_rank if rank else device or 0
    return Setup(number, bool(rank), profiler, words, (), threads, streams, more_devices)


def concurrency_checks_of(
    ordering: bool, neighbours: bool, fault: Fault | None, profiler: bool
) -> list[ConcurrencyCheck | None]:
    """The concurrency checks to run. A fault that only one of them can show brings that one."""
    if fault is Fault.PHANTOM_ROW and not profiler:
        raise InputError(f"--inject {fault}: needs --profiler, since only a trace can show it")
    if fault in CONCURRENCY_CHECKS:
        return [CONCURRENCY_CHECKS[fault]]
    asked = {ConcurrencyCheck.ORDERING: ordering, ConcurrencyCheck.NEIGHBOURS: neighbours}
    return [concurrency for concurrency in asked if asked[concurrency]] or [None]


def require_plantable(fault: Fault | None, patterns: Iterable[Pattern]) -> None:
    """Refuses a fault that no pattern can have, since a pass would then look like a missed bug."""
    if fault in _KINDS_NEEDED:
        name, is_of_kind = _KINDS_NEEDED[fault]
        if not any(map(is_of_kind, patterns)):
            raise InputError(f"--inject {fault}: needs a pattern like those of --set {name}")
