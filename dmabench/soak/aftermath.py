"""Tries a soak's failure again, to tell what it depends on."""

import time
from collections.abc import Sequence

from dmabench.errors import BackendError
from dmabench.results import Result, Verdict
from dmabench.results.soak import Retry
from dmabench.runner.requests import Case
from dmabench.runner.supervisor import FinishedCase, Supervisor

ALONE, SERIALISED = "alone", "serialised"
_TRIES, _TRY_SECONDS = 20, 2
_SERIALISING = (
    ("CUDA_LAUNCH_BLOCKING", "1"),
    ("CUDA_DEVICE_MAX_CONNECTIONS", "1"),
    ("HIP_LAUNCH_BLOCKING", "1"),
    ("AMD_SERIALIZE_KERNEL", "3"),
    ("AMD_SERIALIZE_COPY", "3"),
)


def retry(
    supervisor: Supervisor, how: str, cases: Sequence[Case]
) -> tuple[Retry, FinishedCase | None]:
    """In a new worker with one thread and one stream. Also gives the failure, if there was one."""
    variables = _SERIALISING if how == SERIALISED else ()
    try:
        with supervisor.another(threads=1, streams=1, variables=variables) as quiet:
            verdicts = []
            for case in cases:
                finished = _worst_of_some_tries(quiet, case)
                verdicts.append(finished.answer.result.verdict)
                if finished.answer.result.failed:
                    return Retry(how, verdicts[-1]), finished
            return Retry(how, verdicts[0]), None
    except BackendError as error:
        return Retry(how, f"not tried: {error}"), None


def _worst_of_some_tries(supervisor: Supervisor, case: Case) -> FinishedCase:
    finished, deadline = supervisor.run_to_finish(case), time.monotonic() + _TRY_SECONDS
    for _ in range(_TRIES - 1):
        if finished.answer.result.verdict is not Verdict.PASS or time.monotonic() > deadline:
            break
        finished = supervisor.run_to_finish(case)
    return finished


def flipped_bits(result: Result) -> str | None:
    """Of the first wrong byte."""
    for finding in result.findings:
        if finding.picture and finding.expected is not None and finding.actual is not None:
            expected, actual = finding.expected, finding.actual
            flipped = f"{expected ^ actual:08b}"
            return f"{flipped} at offset {finding.offset}: {expected:08b} became {actual:08b}"
    return None
