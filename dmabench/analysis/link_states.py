"""Judges what the driver says of each GPU's PCIe link and its NVLinks or xGMI links."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from dmabench.analysis.link_limits import Limit
from dmabench.results import DeviceFacts, Finding, LinkTest, Result, Verdict
from dmabench.results.link import DEGRADED_LINK, LOST_PEER_ACCESS, NO_PEER_ACCESS

PATH = "facts"  # of these results, which move nothing
_PCIE, _OF_DEVICE = "PCIe", " of device "
_MOST_REPLAYS = 100  # during the link tests; a healthy link has a few at most


def link_states(
    before: Mapping[int, DeviceFacts],
    after: Mapping[int, DeviceFacts],
    links: Sequence[Result],
    limits: Sequence[Limit],
) -> Iterator[Result]:
    """A result for each GPU's PCIe link, and for its other links if it has any.

    The facts are by device number, from before and after the link tests, which gave `links`.
    """
    for number, device in before.items():
        uploads = _issued_by(number, links, LinkTest.UPLOAD)
        pcie = _pcie_state(
            Result(f"{_PCIE}{_OF_DEVICE}{number}", PATH, Verdict.PASS), device, uploads
        )
        yield _with_replays(_unless_allowed(pcie, uploads, limits), device, after[number])
        if device.fabric_links or device.fabric_links_up:
            pulls = _issued_by(number, links, LinkTest.PULL)
            fabric = Result(f"{device.fabric}{_OF_DEVICE}{number}", PATH, Verdict.PASS)
            fabric = _fabric_state(fabric, device, list(before.values()), pulls)
            yield _unless_allowed(fabric, pulls, limits)


def _issued_by(number: int, links: Sequence[Result], test: LinkTest) -> list[Result]:
    return [
        one for one in links if one.link and one.link.test is test and one.link.issuer == number
    ]


def degraded_links(results: Sequence[Result]) -> Iterator[tuple[LinkTest, int]]:
    """For each link that was found degraded: the test whose limit can allow it, and the device."""
    for result in results:
        if any(one.kind == DEGRADED_LINK for one in result.findings):
            kind, _, number = result.pattern.partition(_OF_DEVICE)
            yield LinkTest.UPLOAD if kind == _PCIE else LinkTest.PULL, int(number)


def _unless_allowed(state: Result, crossing: Sequence[Result], limits: Sequence[Limit]) -> Result:
    """A node may be wired so on purpose. Only a limit that says so allows it."""
    is_degraded = any(one.kind == DEGRADED_LINK for one in state.findings)
    if is_degraded and any(own.degraded and own.covers(one) for own in limits for one in crossing):
        notes = tuple(f"{one.message}; its limit allows that" for one in state.findings)
        return replace(state, verdict=Verdict.PASS, findings=(), notes=notes)
    return state


def _pcie_state(state: Result, device: DeviceFacts, uploads: Sequence[Result]) -> Result:
    fastest = max((one.gbps or 0 for one in uploads), default=0)
    if not (device.pcie_under_load and device.pcie_max_link and device.pcie_gbps):
        why = next((why for name, why in device.unread.items() if "pcie" in name), "not reported")
        return replace(state, verdict=Verdict.SKIPPED, reason=f"its link cannot be read: {why}")
    if fastest > device.pcie_gbps:
        reason = (
            f"it uploads {fastest:.3g} GB/s, which PCIe {device.pcie_link} cannot; so that is not "
            "its real link, as in a virtual machine"
        )
        return replace(state, verdict=Verdict.SKIPPED, reason=reason)
    if device.is_pcie_below_maximum:
        message = f"it trained at {device.pcie_link} under load, and can do {device.pcie_max_link}"
        return state.failing(Finding(DEGRADED_LINK, message, "driver"))
    return state


def _with_replays(state: Result, before: DeviceFacts, after: DeviceFacts) -> Result:
    if before.pcie_replays is None or after.pcie_replays is None:
        return state
    replays = after.pcie_replays - before.pcie_replays
    message = f"{replays:,} of its packets had to be sent again during the link tests"
    if replays > _MOST_REPLAYS:
        return state.failing(Finding("pcie-replays", message, "driver"))
    return replace(state, notes=(*state.notes, message)) if replays > 0 else state


def _fabric_state(
    state: Result, device: DeviceFacts, devices: Sequence[DeviceFacts], pulls: Sequence[Result]
) -> Result:
    up = device.fabric_links_up or 0
    most = max(other.fabric_links_up or 0 for other in devices if other.name == device.name)
    if up < most:
        message = f"{up} of its links are up, where another GPU of its model has {most}"
        return state.failing(Finding(DEGRADED_LINK, message, "driver"))
    if up and pulls and all(one.reason == NO_PEER_ACCESS for one in pulls):
        message = f"{up} of its links are up, yet it has peer access to no device"
        return state.failing(Finding(LOST_PEER_ACCESS, message, "driver"))
    if not up:
        reason = "no GPU has such a link up; if they are meant to, give limits for push and pull"
        return replace(state, verdict=Verdict.SKIPPED, reason=reason)
    return state
