"""The faults that `--inject` can plant. Paths act on them; the checker never hears of them."""

from enum import StrEnum


class Fault(StrEnum):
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
    MISSING_WAIT = "missing-wait"
    GAP_REWRITE = "gap-rewrite"
    PHANTOM_ROW = "phantom-row"
    HANG = "hang"
    CRASH = "crash"

    @property
    def paths(self) -> tuple[str, ...]:
        return _ONLY_IN.get(self, ("naive", "pitched", "fused"))


_ONLY_IN = {
    Fault.STALLED_CURSOR: ("pitched",),
    Fault.GAP_REWRITE: ("fused",),
    Fault.PHANTOM_ROW: ("naive", "pitched"),
}
