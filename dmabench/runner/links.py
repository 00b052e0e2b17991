"""Copies between devices: each ordered pair, with peer access off and on."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import MAX_NAME_LENGTH, Pattern, Side, is_in_place, sides
from dmabench.results import Result, Verdict
from dmabench.runner.requests import Case, Link, Variant, result_of
from dmabench.runner.supervisor import Supervisor
from dmabench.verify.oracle import Oracle

PATHS = ("naive", "pitched", "batch", "fused")
_TIMED_BYTES = 64 << 20
_AWKWARD = ("align-drifting-rows", "align-copy-3-5", "transpose-odd-1b", "order-src-102-4b")


def link_patterns() -> list[Pattern]:
    flat = Pattern("contiguous-64m", "copy", (_TIMED_BYTES,), 1, Side((1,)), Side((1,)))
    return [flat, *(pattern for pattern in catalogue() if pattern.name in _AWKWARD)]


def link_cases(case: Case, devices: Sequence[int], involving: int | None) -> Iterator[Case]:
    """The case for each ordered pair of devices, and within each device for comparison."""
    for src, dst in product(devices, repeat=2):
        if involving not in (None, src, dst):
            continue
        for link in [Link(src, False), Link(src, True)] if src != dst else [None]:
            way = (
                f"{src} to {dst}, peer access {'on' if link.peer_access else 'off'}" if link else ""
            )
            name = f"{case.pattern.name[: MAX_NAME_LENGTH - 40]} ({way or f'within {dst}'})"
            yield replace(case, pattern=replace(case.pattern, name=name), device=dst, link=link)


def run_link(supervisor: Supervisor, case: Case) -> Result:
    reason = None
    if not case.pattern.src or any(s.memory != "device" for s in sides(case.pattern).values()):
        reason = "only a copy within device memory can go between devices"
    elif case.link and is_in_place(case.pattern):
        reason = "a copy within one buffer cannot go between devices"
    elif case.link and not case.link.peer_access and case.path == "fused":
        reason = "a kernel cannot reach another device with peer access off"
    if reason:
        return result_of(case, Oracle(case.pattern), Verdict.SKIPPED, reason)
    return supervisor.run(case)


def lone_device_skips(variants: Sequence[Variant]) -> list[Result]:
    reason = "copies between devices need two, and there is only one to use"
    skipped = Result("(between devices)", "", Verdict.SKIPPED, reason)
    return [
        replace(skipped, path=one.label or one.path, params=dict(one.params)) for one in variants
    ]
