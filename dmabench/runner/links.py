"""The link tests as cases: which transfers each test has, and which of them run together."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, permutations, product

from dmabench.patterns.building import in_memory
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import (
    HOST_MEMORIES,
    MAX_NAME_LENGTH,
    Pattern,
    Side,
    is_in_place,
    sides,
)
from dmabench.results import Link, LinkTest, Result, Verdict
from dmabench.results.link import (
    HOST,
    IN_ONE_BUFFER,
    KERNEL_NOT_STAGED,
    NOT_ON_DEVICES,
    NOT_TWO_BUFFERS,
    End,
)
from dmabench.results.timing import with_direction
from dmabench.runner.requests import Case, Variant, result_of
from dmabench.runner.supervisor import Supervisor
from dmabench.verify.oracle import Oracle

PATHS = ("naive", "pitched", "batch", "fused")
LARGE = Pattern("contiguous-64m", "copy", (64 << 20,), 1, Side((1,)), Side((1,)))
SMALL = Pattern("contiguous-8b", "copy", (8,), 1, Side((1,)), Side((1,)))
_AWKWARD = ("align-drifting-rows", "align-copy-3-5", "transpose-odd-1b", "order-src-102-4b")
_SUFFIX_LENGTH = 40

Transfers = tuple[Link, ...]  # that run at the same time


def link_patterns() -> list[Pattern]:
    return [LARGE, *(pattern for pattern in catalogue() if pattern.name in _AWKWARD)]


def pair_tests(devices: Sequence[int]) -> Iterator[Transfers]:
    """Each ordered pair with peer access off and on, and within each device for comparison."""
    for src, dst in product(devices, repeat=2):
        for test in (LinkTest.STAGED, LinkTest.PULL) if src != dst else (LinkTest.WITHIN,):
            yield (Link(test, src, dst),)


def one_way_tests(devices: Sequence[int]) -> Iterator[Transfers]:
    for device in devices:
        yield (Link(LinkTest.UPLOAD, HOST, device),)
        yield (Link(LinkTest.DOWNLOAD, device, HOST),)
    yield from pair_tests(devices)
    yield from ((Link(LinkTest.PUSH, *pair),) for pair in permutations(devices, 2))


def joint_tests(devices: Sequence[int]) -> Iterator[Transfers]:
    """Both ways on each link, and then all the devices at once."""

    def each(test: LinkTest, *ways: tuple[End, End]) -> Transfers:
        return tuple(Link(test, *way) for way in ways)

    ups: list[tuple[End, End]] = [(HOST, device) for device in devices]
    downs: list[tuple[End, End]] = [(device, HOST) for device in devices]
    for up, down in zip(ups, downs, strict=True):
        yield each(LinkTest.HOST_BOTH_WAYS, up, down)
    for a, b in combinations(devices, 2):
        yield each(LinkTest.PULL_BOTH_WAYS, (a, b), (b, a))
        yield each(LinkTest.PUSH_BOTH_WAYS, (a, b), (b, a))
    if len(devices) > 1:
        yield each(LinkTest.ALL_UPLOAD, *ups)
        yield each(LinkTest.ALL_DOWNLOAD, *downs)
        yield each(LinkTest.ALL_HOST_BOTH_WAYS, *ups, *downs)
    if len(devices) > 2:  # with two, these are the tests of their one pair
        for one in devices:
            others = [other for other in devices if other != one]
            yield each(LinkTest.ALL_TO_ONE, *((other, one) for other in others))
            yield each(LinkTest.ONE_TO_ALL, *((one, other) for other in others))
        yield each(LinkTest.ALL_TO_ALL, *permutations(devices, 2))


def latency_tests(devices: Sequence[int]) -> Iterator[Transfers]:
    ends: list[End] = [HOST, *devices]
    return ((Link(LinkTest.LATENCY, *way),) for way in permutations(ends, 2))


def cases_of(case: Case, transfers: Transfers, onto_each_link: bool) -> list[Case]:
    """The case for each transfer, each with data of its own.

    With `onto_each_link`, the pattern's sides get the kinds of memory that the link's ends have.
    """
    cases = []
    for seed, link in enumerate(transfers):
        pattern = _placed(case.pattern, link) if onto_each_link else case.pattern
        name = f"{pattern.name[: MAX_NAME_LENGTH - _SUFFIX_LENGTH]} ({_way(link)})"
        # A limit that was meant for one kind of transfer says nothing about another.
        is_as_written = pattern == case.pattern and link.test.is_one_way_on_one_device
        named = replace(pattern, name=name, min_gbps=pattern.min_gbps if is_as_written else None)
        cases.append(replace(case, pattern=named, device=link.issuer, link=link, seed=seed))
    return cases


def _placed(pattern: Pattern, link: Link) -> Pattern:
    """A side on the host, or on a device, keeps the pattern's own kind of memory for that."""
    if not pattern.src or is_in_place(pattern):
        return pattern
    kinds = [side.memory for side in sides(pattern).values()]
    on_host = next((kind for kind in kinds if kind in HOST_MEMORIES), "pinned")
    on_device = next((kind for kind in kinds if kind not in HOST_MEMORIES), "device")
    ends = link.source, link.destination
    return in_memory(pattern, *(on_host if end == HOST else on_device for end in ends))


def _way(link: Link) -> str:
    if link.test is LinkTest.WITHIN:
        return f"within {link.source}"
    names = {LinkTest.STAGED: "peer access off", LinkTest.PULL: "peer access on"}
    return f"{link.source} to {link.destination}, {names.get(link.test, link.test)}"


def run_link_test(supervisor: Supervisor, cases: Sequence[Case], has_gpu: bool) -> list[Result]:
    """Runs the cases of one test: one alone, or several together."""
    if reason := _obstacle(cases[0], has_gpu):
        return [result_of(case, Oracle(case.pattern), Verdict.SKIPPED, reason) for case in cases]
    results = supervisor.run_together(cases)
    return [
        replace(
            result, timing=result.timing and with_direction(result.timing, case.pattern)
        ).held_to(case.pattern.min_gbps)
        for case, result in zip(cases, results, strict=True)
    ]


def _obstacle(case: Case, has_gpu: bool) -> str | None:
    pattern, link = case.pattern, case.link
    assert link
    with_host = HOST in (link.source, link.destination)
    if with_host and not has_gpu:
        return "with no GPU, there is no link to the host"
    if with_host and (not pattern.src or is_in_place(pattern)):
        return NOT_TWO_BUFFERS
    if with_host:
        return None
    if not pattern.src or any(side.memory != "device" for side in sides(pattern).values()):
        return NOT_ON_DEVICES
    if link.is_between_devices and is_in_place(pattern):
        return IN_ONE_BUFFER
    if link.test is LinkTest.STAGED and case.path == "fused":
        return KERNEL_NOT_STAGED
    return None


def lone_device_skips(variants: Sequence[Variant]) -> list[Result]:
    reason = "copies between devices need two, and there is only one to use"
    skipped = Result("(between devices)", "", Verdict.SKIPPED, reason)
    return [
        replace(skipped, path=one.label or one.path, params=dict(one.params)) for one in variants
    ]
