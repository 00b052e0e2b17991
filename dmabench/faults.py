"""The deliberate bugs that `--inject` and `selftest` plant in a path, to test the checks.

Only the paths know which fault is planted. The checker must find it unaided.
"""

from enum import StrEnum


class Fault(StrEnum):
    """A bug that can be planted. Its value is the name that `--inject` takes."""

    STALLED_CURSOR = "stalled-cursor"
    STUCK_COUNTER = "stuck-counter"
    COUNTER_OFF_BY_CHUNK = "counter-off-by-chunk"
    WRONG_SRC_PITCH = "wrong-src-pitch"
    WRONG_DST_PITCH = "wrong-dst-pitch"
    DROPPED_TAIL = "dropped-tail"
    OVERRUN = "overrun"
    CHUNK_TWICE = "chunk-twice"
    CHUNK_SKIPPED = "chunk-skipped"
    LOW_BYTE_ONLY = "low-byte-only"
    VALUE_OUT_OF_PHASE = "value-out-of-phase"
    WRAP_32 = "wrap-32"
    MODIFIED_SOURCE = "modified-source"
    OVER_READ = "over-read"
    STALE_DATA = "stale-data"
    LOST_VALUE = "lost-value"
    UNPERMUTED_RUN = "unpermuted-run"
    PADDING_WRITTEN = "padding-written"
    IN_PLACE_SKIPPED = "in-place-skipped"
    MISSING_WAIT = "missing-wait"
    GAP_REWRITE = "gap-rewrite"
    PHANTOM_ROW = "phantom-row"
    HANG = "hang"
    CRASH = "crash"

    @property
    def paths(self) -> tuple[str, ...]:
        """The names of the paths in which it can be planted."""
        return _ONLY_IN.get(self, ("naive", "pitched", "fused"))


_ONLY_IN = {
    Fault.STALLED_CURSOR: ("pitched",),
    Fault.GAP_REWRITE: ("fused",),
    Fault.PHANTOM_ROW: ("naive", "pitched"),
}
