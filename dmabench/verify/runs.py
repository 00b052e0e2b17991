"""The runs of one case. Each has new source data, so that state kept from an earlier one shows."""

from dataclasses import dataclass
from enum import Enum, IntEnum, auto


class Run(IntEnum):
    """One of a case's runs. RUNS says how they differ."""

    FIRST = 0
    AUDIT = auto()  # of the fused path's audit build
    SAME_ADDRESSES = auto()
    NEW_ADDRESSES = auto()
    FENCE_AFTER_SOURCE = auto()
    FENCE_BEFORE_SOURCE = auto()
    SPECIAL_VALUES_AT_FENCE = auto()  # does for two of the above, where a run is dear
    FIRST_ADDRESSES = auto()  # again, for timing and for the checks with other streams


class Data(Enum):
    """What a source holds."""

    NOISE = auto()
    SPECIAL_VALUES = auto()
    NOISE_AND_ZERO_BLOCKS = auto()


class Fence(Enum):
    """The end of the source that lies against unmapped memory."""

    BEFORE = auto()
    AFTER = auto()


@dataclass(frozen=True)
class RunSetup:
    """The data of a run, and where its buffers lie."""

    data: Data = Data.NOISE
    # A source lacks the 16 bytes whose high nibble marks the gaps, so that nibble changes between
    # runs of noise. 0x5 is one that no special value has.
    gap_nibble: int = 0xE
    moves: int = 0  # how many steps the buffers lie from their first place
    fence: Fence | None = None
    circumstances: str | None = None  # of a later run, for the message of a failure in it


_MOVED = "with new data at new addresses"
_AT_FENCE = f"{_MOVED}, and unmapped memory {{}} the source".format
RUNS = {
    Run.FIRST: RunSetup(),
    Run.AUDIT: RunSetup(),
    Run.SAME_ADDRESSES: RunSetup(
        Data.SPECIAL_VALUES, 0x5, circumstances="with new data at the same addresses"
    ),
    Run.NEW_ADDRESSES: RunSetup(Data.NOISE, 0xA, 1, None, _MOVED),
    Run.FENCE_AFTER_SOURCE: RunSetup(Data.NOISE, 0x3, 2, Fence.AFTER, _AT_FENCE("after")),
    Run.FENCE_BEFORE_SOURCE: RunSetup(
        Data.NOISE_AND_ZERO_BLOCKS, 0xE, 3, Fence.BEFORE, _AT_FENCE("before")
    ),
    Run.SPECIAL_VALUES_AT_FENCE: RunSetup(
        Data.SPECIAL_VALUES, 0x5, 3, Fence.BEFORE, _AT_FENCE("before")
    ),
    Run.FIRST_ADDRESSES: RunSetup(circumstances="with new data at the first addresses"),
}
