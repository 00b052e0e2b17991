"""Which link a case of the link tests crossed, and in which test."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Final, Literal

HOST: Final = "host"
# Reasons for a skip.
NO_PEER_ACCESS = "the driver offers no peer access between these devices"
KERNEL_NOT_STAGED = "a kernel cannot reach another device with peer access off"
NOT_TWO_BUFFERS = "only a copy between two buffers can go to and from the host"
NOT_ON_DEVICES = "only a copy within device memory can go between devices"
IN_ONE_BUFFER = "a copy within one buffer cannot go between devices"
UNSUITED_PATTERN = (NOT_TWO_BUFFERS, NOT_ON_DEVICES, IN_ONE_BUFFER)
# Kinds of finding.
LOST_PEER_ACCESS, DEGRADED_LINK, NOT_MEASURED = "lost-peer-access", "degraded-link", "not-measured"

End = int | Literal["host"]  # a device's number, or the host


class LinkTest(StrEnum):
    """The link tests. The source's device issues a push, and the destination's a pull."""

    WITHIN = "within"
    UPLOAD = "upload"
    DOWNLOAD = "download"
    HOST_BOTH_WAYS = "host-both-ways"
    STAGED = "staged"  # a pull with peer access off, which the driver takes through the host
    PULL = "pull"
    PUSH = "push"
    PULL_BOTH_WAYS = "pull-both-ways"
    PUSH_BOTH_WAYS = "push-both-ways"
    ALL_UPLOAD = "all-upload"
    ALL_DOWNLOAD = "all-download"
    ALL_HOST_BOTH_WAYS = "all-host-both-ways"
    ALL_TO_ONE = "all-to-one"
    ONE_TO_ALL = "one-to-all"
    ALL_TO_ALL = "all-to-all"
    LATENCY = "latency"

    @property
    def is_both_ways(self) -> bool:
        """Whether it runs the two directions of one link together."""
        return self.endswith("both-ways") and not self.is_of_all_devices

    @property
    def is_of_all_devices(self) -> bool:
        return "all" in self.split("-")

    @property
    def is_one_way_on_one_device(self) -> bool:
        """Whether it is a copy that `bench` could time too, and that every GPU can do."""
        return self in (self.WITHIN, self.UPLOAD, self.DOWNLOAD)

    @property
    def runs_together(self) -> bool:
        return self.is_both_ways or self.is_of_all_devices

    @property
    def is_pulled(self) -> bool:
        return self in (self.STAGED, self.PULL, self.PULL_BOTH_WAYS, self.ONE_TO_ALL)


@dataclass(frozen=True)
class Link:
    """One transfer of a link test. The last two are known once it has been timed beside others."""

    test: LinkTest
    source: End
    destination: End
    overlap: float | None = None  # the share of its time in which all the others were in flight too
    total_gbps: float | None = None  # of them all, from their shared start to the last one's end

    @property
    def is_between_devices(self) -> bool:
        return HOST not in (self.source, self.destination) and self.source != self.destination

    @property
    def has_steady_time(self) -> bool:
        """A latency varies with the host's load; and of many transfers, any may have to wait."""
        return self.test is not LinkTest.LATENCY and not self.test.is_of_all_devices

    @property
    def needs_peer_access(self) -> bool:
        return self.is_between_devices and self.test is not LinkTest.STAGED

    @property
    def ends_of_its_test(self) -> tuple[End | None, End | None]:
        """Its source and destination, with None for one that differs among those beside it."""
        if not self.test.is_of_all_devices:
            return self.source, self.destination
        return (
            self.source if self.test is LinkTest.ONE_TO_ALL else None,
            self.destination if self.test is LinkTest.ALL_TO_ONE else None,
        )

    @property
    def issuer(self) -> int:
        """The device that is given the work."""
        is_pulled = self.source == HOST or (self.is_between_devices and self.test.is_pulled)
        return int(self.destination if is_pulled else self.source)
