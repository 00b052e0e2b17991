"""Judges the speed of a node's links: by the user's limits, and where there is none, by itself.

A healthy node need not have equal links, but its GPUs of one model are wired alike. So each GPU's
links, sorted by speed, are compared with the same list of the other GPUs.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dmabench.analysis.link_limits import Limit, figure_of
from dmabench.results import DeviceFacts, Finding, Link, LinkTest, Result, Submission, Verdict
from dmabench.results.case import TOO_SLOW
from dmabench.results.link import (
    HOST,
    KERNEL_NOT_STAGED,
    LOST_PEER_ACCESS,
    NO_PEER_ACCESS,
    NOT_MEASURED,
    UNSUITED_PATTERN,
    End,
)

TOOK_TURNS = "both ways moved no more than one way alone, so they may have taken turns"
_LEAST_GAIN = 1.05
_OF_ITS_LIKE = 2 / 3  # the least share of the speed of other GPUs' links
_OF_ONE_WAY = 1 / 3  # with both ways busy; an engine that takes them in turn gives a half
_OF_THE_PEAK = 1 / 3
_FIXED_SECONDS = 20e-6  # of any transfer, so that a short one is never called slow
_TIE = 1.2  # links within this ratio of each other cannot be told apart
_ONE_WAY = {LinkTest.PULL_BOTH_WAYS: LinkTest.PULL, LinkTest.PUSH_BOTH_WAYS: LinkTest.PUSH}
_NOT_COMPARED = (LinkTest.STAGED, LinkTest.LATENCY)

_Key = tuple[str, LinkTest, End, End]  # a path, a test, a source and a destination
_Links = Mapping[_Key, Result]


def largest_cases(results: Sequence[Result]) -> list[Result]:
    """For each path and transfer of a link test, the case of the largest pattern that suits it."""

    def size(result: Result) -> tuple[bool, int]:
        return result.reason not in UNSUITED_PATTERN, result.bytes

    largest: dict[_Key, Result] = {}
    for result in results:
        if result.link and size(result) >= size(largest.get(_key(result), result)):
            largest[_key(result)] = result
    return list(largest.values())


def judged(
    results: Sequence[Result], devices: Sequence[DeviceFacts], limits: Sequence[Limit]
) -> list[Result]:
    """The results, with slow and lost links failed; then a failure for each limit with no link."""
    links = {_key(one): one for one in largest_cases(results) if one.reason != KERNEL_NOT_STAGED}
    unlike = _unlike_the_others(links, devices)
    changed: dict[int, Result] = {}  # by the identity of the result
    for key, result in links.items():
        if own := [limit for limit in limits if limit.covers(result)]:
            finding = next(filter(None, (_past_limit(result, limit) for limit in own)), None)
        else:
            finding = _far_below_peak(result, devices) or _slow_both_ways(result, links)
            finding = finding or unlike.get(key)
        if finding and not result.failed:
            changed[id(result)] = replace(result.failing(finding), reason=None)
        elif _gains_nothing(result, links):
            changed[id(result)] = replace(result, notes=(*result.notes, TOOK_TURNS))
    unmet = (limit for limit in limits if not any(map(limit.covers, links.values())))
    return [
        *(changed.get(id(one), one) for one in results),
        *(_without_a_link(limit) for limit in unmet if limit.min_gbps != 0),
    ]


def _key(result: Result, test: LinkTest | None = None) -> _Key:
    link = _link(result)
    return result.variant, test or link.test, link.source, link.destination


def _link(result: Result) -> Link:
    assert result.link
    return result.link


def _without_a_link(limit: Limit) -> Result:
    finding = Finding(NOT_MEASURED, "it has a limit, but this node has no such link", "limits")
    return Result(f"(limit: {limit})", limit.path or "limits", Verdict.FAIL, findings=(finding,))


def _past_limit(result: Result, limit: Limit) -> Finding | None:
    figure = figure_of(result)
    if figure is None:
        why = result.reason or "; ".join(result.notes)
        kind = LOST_PEER_ACCESS if why == NO_PEER_ACCESS else NOT_MEASURED
        return (
            None if limit.min_gbps == 0 else Finding(kind, f"it has a limit, but {why}", "limits")
        )
    if limit.max_microseconds is not None and figure > limit.max_microseconds:
        message = f"{figure:.3g} us is above its limit of {limit.max_microseconds:g}"
        return Finding(TOO_SLOW, message, "limits")
    if limit.min_gbps is not None and figure < limit.min_gbps:
        whose = " in all" if limit.test.is_of_all_devices else ""
        message = f"{figure:.4g} GB/s{whose} is below its limit of {limit.min_gbps:g}"
        return Finding(TOO_SLOW, message, "limits")
    return None


def _is_below(result: Result, gbps: float) -> bool:
    if not result.timing:
        return result.reason == NO_PEER_ACCESS and gbps > 0
    return gbps > 0 and result.timing.seconds > result.bytes / gbps / 1e9 + _FIXED_SECONDS


def _too_slow(result: Result, comparison: str) -> Finding:
    return Finding(TOO_SLOW, f"{result.gbps:.4g} GB/s, {comparison}", "timer")


def _far_below_peak(result: Result, devices: Sequence[DeviceFacts]) -> Finding | None:
    """Of one contiguous copy by the driver, whose speed only the hardware should limit."""
    link = _link(result)
    if result.path != "naive" or result.chunks != 1 or link.issuer >= len(devices):
        return None
    device = devices[link.issuer]
    # The driver waits inside a copy of pageable memory, so only that is timed with its submission.
    is_pinned = result.timing and result.timing.submission is Submission.HIDDEN
    if link.test is LinkTest.WITHIN and not _is_a_partition(device, devices):
        peak, what = (device.memory_gbps or 0) / 2, "its memory could copy"
    elif link.test in (LinkTest.UPLOAD, LinkTest.DOWNLOAD) and is_pinned:
        peak, what = device.pcie_gbps or 0, f"PCIe {device.pcie_link} carries"
    else:
        return None
    is_slow = _is_below(result, _OF_THE_PEAK * peak)
    return _too_slow(result, f"where {what} {peak:.4g}") if is_slow else None


def _is_a_partition(device: DeviceFacts, devices: Sequence[DeviceFacts]) -> bool:
    """The partitions of one card may each report all its memory's speed."""
    cards = [one.bus_id.rpartition(".")[0] for one in devices]
    return cards.count(device.bus_id.rpartition(".")[0]) > 1


def _alone(result: Result, links: _Links) -> Result | None:
    """For one direction of a test of both ways, the same direction by itself."""
    link = _link(result)
    if not link.test.is_both_ways or not result.timing:
        return None
    to_or_from_host = LinkTest.UPLOAD if link.source == HOST else LinkTest.DOWNLOAD
    return links.get(_key(result, _ONE_WAY.get(link.test, to_or_from_host)))


def _gains_nothing(result: Result, links: _Links) -> bool:
    alone, total_gbps = _alone(result, links), _link(result).total_gbps
    return bool(alone and alone.gbps and total_gbps and total_gbps < _LEAST_GAIN * alone.gbps)


def _slow_both_ways(result: Result, links: _Links) -> Finding | None:
    alone = _alone(result, links)
    if alone and alone.gbps and _is_below(result, _OF_ONE_WAY * alone.gbps):
        return _too_slow(result, f"with both ways busy, against {alone.gbps:.4g} one way")
    return None


def _unlike_the_others(links: _Links, devices: Sequence[DeviceFacts]) -> dict[_Key, Finding]:
    by_test: dict[tuple[str, LinkTest], list[Result]] = defaultdict(list)
    for (path, test, *_), result in links.items():
        if not test.is_of_all_devices and test not in _NOT_COMPARED:
            by_test[path, test].append(result)
    findings = {}
    for results in by_test.values():
        outgoing, incoming = (list(_suspects(results, devices, end)) for end in (0, 1))
        # Where a GPU's links tie, the one at fault is the one that its other end suspects too.
        twice = set().union(*outgoing) & set().union(*incoming)
        for suspects in (*outgoing, *incoming):
            for key in (twice & suspects.keys()) or suspects:
                findings[key] = _unlike_finding(links[key], suspects[key])
    return findings


def _unlike_finding(result: Result, usual_gbps: float) -> Finding:
    comparison = f"where other GPUs have a link of {usual_gbps:.4g} GB/s"
    if result.timing:
        return _too_slow(result, comparison)
    return Finding(LOST_PEER_ACCESS, f"{NO_PEER_ACCESS}, {comparison}", "driver")


def _suspects(
    results: Sequence[Result], devices: Sequence[DeviceFacts], end: int
) -> Iterator[dict[_Key, float]]:
    """For each GPU that falls behind its like: the links that may be why, with the usual speed.

    `end` is 0 to take each GPU's outgoing links, and 1 for its incoming ones.
    """
    best = max((result.gbps or 0 for result in results), default=0)

    def speed(result: Result) -> float:
        """One that failed, or did not run for another reason, says nothing against its GPU."""
        return result.gbps or (0 if result.reason == NO_PEER_ACCESS else best)

    by_model: dict[str, dict[int, list[Result]]] = defaultdict(lambda: defaultdict(list))
    for result in sorted(results, key=speed, reverse=True):
        if (device := _key(result)[2 + end]) != HOST and int(device) < len(devices):
            by_model[devices[int(device)].name][int(device)].append(result)
    for gpus in by_model.values():
        places = zip(*gpus.values(), strict=False)
        usual = [_upper_middle([speed(result) for result in place]) for place in places]
        for own in gpus.values():
            yield {
                _key(tied): gbps
                for result, gbps in zip(own, usual, strict=False)
                if _is_below(result, _OF_ITS_LIKE * gbps)
                for tied in own
                if speed(result) / _TIE <= speed(tied) <= speed(result) * _TIE
                and _is_below(tied, _OF_ITS_LIKE * gbps)
            }


def _upper_middle(speeds: Sequence[float]) -> float:
    """The speed that is usual even if half of them are slow, or two of three."""
    return sorted(speeds)[min((len(speeds) + 1) // 2, len(speeds) - 1)]
