"""The runs of one case. Each has new source data, so that state kept from an earlier one shows."""

from enum import IntEnum


class Run(IntEnum):
    """One of a case's runs. They differ in their data, and in where the buffers lie."""

    FIRST = 0
    AUDIT = 1  # of the fused path's audit build
    SAME_ADDRESSES = 2
    NEW_ADDRESSES = 3
    FENCE_AFTER_SOURCE = 4
    FENCE_BEFORE_SOURCE = 5
    FIRST_ADDRESSES = 6  # again, for timing and for the checks with other streams


# How a later run differs from the first, for the message of a failure in it.
CIRCUMSTANCES = {
    Run.SAME_ADDRESSES: "with new data at the same addresses",
    Run.NEW_ADDRESSES: "with new data at new addresses",
    Run.FENCE_AFTER_SOURCE: "with new data at new addresses, and unmapped memory after the source",
    Run.FENCE_BEFORE_SOURCE: (
        "with new data at new addresses, and unmapped memory before the source"
    ),
    Run.FIRST_ADDRESSES: "with new data at the first addresses",
}
FENCED_SOURCE_RUNS = (Run.FENCE_AFTER_SOURCE, Run.FENCE_BEFORE_SOURCE)
MOVED_RUNS = (Run.NEW_ADDRESSES, *FENCED_SOURCE_RUNS)
