"""How a case failed, without the addresses and numbers that differ between cases of one cause."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from dmabench.results import Result, Verdict

_MAX_MESSAGE_LENGTH = 200
_MAX_NAMED_MESSAGES = 3
# A write to the wrong place, or at the wrong time, shows as any of these, by where it lands.
# The first that is found names the case.
_MISPLACED = (
    "late-write",
    "wrong-data",
    "stray-write",
    "source-modified",
    "src-offset",
    "dst-offset",
    "missing",
    "duplicate",
)
_MEMORY_FAULT = re.compile("SIGSEGV|SIGBUS|illegal address")
# A GPU's fault is reported by whichever call comes next, so that call says nothing of its cause.
_DEVICE_FAULTS = {
    "misaligned address": re.compile("misaligned.?address", re.IGNORECASE),
    "illegal address": re.compile("illegal.?(address|memory access)", re.IGNORECASE),
}
# What runner/postmortem.py and runner/supervisor.py add to a reason.
_ADDITIONS = re.compile(
    "; (in the engine's|the first run was right|it had reached|native stack:"
    "|(a worker )?with no tool)"
)
_SIGNAL = re.compile(r"killed by (SIG\w+|signal \d+)")
_LOG_PREFIX = re.compile(r"(?<=: )\[[^\]]*\d[^\]]*\][ \d.:]*")  # a thread and a time
_SOURCE_FOLDERS = re.compile(r"(?<![\w.+/-])[\w.+/-]*/(?=[\w.+-]+[:(]\d)")  # before file:line
_ADDRESS = re.compile(r"\b0x[0-9a-fA-F]+\b")
_NUMBER = r"-?\b(?:0x)?(?=[a-f]*\d)[0-9a-f]+\b"
_NUMBERS = re.compile(rf"{_NUMBER}(?:[ ,.:x]+{_NUMBER})*(?:,(?=\)))?", re.IGNORECASE)


@dataclass(frozen=True)
class Symptom:
    """What cases must share to be taken for one failure: a verdict, and a finding or a message."""

    verdict: Verdict
    sign: str

    @property
    def is_misplacement(self) -> bool:
        return self.sign in _MISPLACED or bool(_MEMORY_FAULT.search(self.sign))

    def is_akin_to(self, other: "Symptom") -> bool:
        """Whether one fault commonly shows as both."""
        if self.is_misplacement and other.is_misplacement:
            return True
        if {self.verdict, other.verdict} <= {Verdict.STALLED, Verdict.TIMEOUT}:
            return True
        return self._signal is not None and self._signal == other._signal

    @property
    def _signal(self) -> str | None:
        if self.sign in _DEVICE_FAULTS:
            return "SIGABRT"  # as an engine ends on any other error of the driver's
        return match[1] if (match := _SIGNAL.search(self.sign)) else None

    def vaguely(self) -> "Symptom":
        """Without the engine's message, for an engine whose every message is different."""
        return Symptom(self.verdict, self.sign.partition(": ")[0])


def symptom_of(result: Result) -> Symptom:
    if result.vendor_fault:
        return Symptom(result.verdict, result.vendor_fault)
    kinds = _kinds(result)
    if result.verdict is Verdict.FAIL and kinds:
        leading = [kind for kind in _MISPLACED if kind in kinds]
        return Symptom(result.verdict, (leading or kinds)[0])
    if result.verdict in (Verdict.STALLED, Verdict.TIMEOUT):
        return Symptom(result.verdict, "")
    return Symptom(result.verdict, _NUMBERS.sub("N", _message(result)))


def described(results: Sequence[Result]) -> str:
    """The symptom of a group, in words. Whatever only some of its cases show has their count."""
    by_verdict: dict[Verdict, list[Result]] = {}
    for result in results:
        by_verdict.setdefault(result.verdict, []).append(result)
    parts = []
    for verdict, own in sorted(by_verdict.items(), key=lambda item: -len(item[1])):
        signs = _findings(own) if verdict is Verdict.FAIL else _messages(own)
        words = [
            sign if count == len(results) else f"{sign} (in {count:,})" for sign, count in signs
        ]
        parts.append(f"{verdict}: {', '.join(words)}")
    return "; ".join(parts)


def _findings(results: Sequence[Result]) -> list[tuple[str, int]]:
    signs = Counter(sign for one in results for sign in _kinds(one) or [symptom_of(one).sign])
    signs.update(f"the known fault {one.vendor_fault}" for one in results if one.vendor_fault)
    if all((one.reason or "").startswith("the first run was right") for one in results):
        signs["only after the first run"] = len(results)
    return signs.most_common()


def _messages(results: Sequence[Result]) -> list[tuple[str, int]]:
    if results[0].verdict is Verdict.STALLED:
        return [("no progress", len(results))]
    if results[0].verdict is Verdict.TIMEOUT:
        return [("not finished in time", len(results))]
    # A number that all of them have, such as an error code, is worth keeping.
    signs = Counter(map(_message, results))
    if len(signs) > 1:
        signs = Counter(symptom_of(one).sign for one in results)
    named = signs.most_common(_MAX_NAMED_MESSAGES)
    if others := len(results) - sum(count for _, count in named):
        named.append(("other messages", others))
    return named


def _kinds(result: Result) -> list[str]:
    return list(dict.fromkeys(finding.kind for finding in result.findings))


def _message(result: Result) -> str:
    reason = _ADDITIONS.split(result.reason or "no reason was given")[0]
    if (signal := _SIGNAL.search(reason)) and signal[1] != "SIGABRT":
        # Only an abort comes with last words. Any other line is whatever was printed last.
        reason = reason[: signal.end()]
    for name, wording in _DEVICE_FAULTS.items():
        if wording.search(reason):
            reason = name
    if "stray-read" in _kinds(result):
        reason = f"stray-read, {reason}"
    if "-" in result.pattern:
        reason = reason.replace(result.pattern, "PATTERN")
    reason = _ADDRESS.sub("ADDRESS", _LOG_PREFIX.sub("", reason.replace("the worker was ", "")))
    reason = _SOURCE_FOLDERS.sub("", reason)
    if len(reason) > _MAX_MESSAGE_LENGTH:
        reason = f"{reason[: _MAX_MESSAGE_LENGTH // 2]} ... {reason[-_MAX_MESSAGE_LENGTH // 2 :]}"
    return reason
