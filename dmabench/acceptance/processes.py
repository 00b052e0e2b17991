"""Runs the jobs of a step side by side, each in a process that cannot outlive this one."""

import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from dmabench.acceptance.steps import Job

# Its standard input is a pipe from us, which closes however we end.
_PROGRAM = "import dmabench._native as n, dmabench.cli as c; n.die_with_parent(0); c.main()"
_SECONDS_TO_STOP = 30  # in which a command writes what it has finished


def result_file(job: Job, folder: Path) -> Path:
    return folder / f"{job.stem}.json"


def log_file(job: Job, folder: Path) -> Path:
    return folder / f"{job.stem}.txt"


def run_jobs(jobs: Sequence[Job], folder: Path, deadline_seconds: float) -> list[int | None]:
    """Each one's exit status, or None if it had to be stopped at the deadline."""
    processes: list[subprocess.Popen[bytes]] = []
    try:
        for job in jobs:
            processes.append(_start(job, folder))
        _wait_for(processes, deadline_seconds)
        return [process.poll() for process in processes]
    finally:
        for process in processes:
            process.terminate()
        _wait_for(processes, _SECONDS_TO_STOP)
        for process in processes:
            assert process.stdin
            process.stdin.close()


def _start(job: Job, folder: Path) -> subprocess.Popen[bytes]:
    words = [*job.words, "--json", str(result_file(job, folder))]
    if job.step.saves_patterns:
        words += ["--save-to", str(folder)]
    with log_file(job, folder).open("w", errors="backslashreplace") as log:
        print(f"$ dmabench {shlex.join(words)}", file=log, flush=True)
        return subprocess.Popen(
            [sys.executable, "-P", "-c", _PROGRAM, *words],
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # since it ends its whole process group when we die
        )


def _wait_for(processes: Sequence[subprocess.Popen[bytes]], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    for process in processes:
        with suppress(subprocess.TimeoutExpired):
            process.wait(max(deadline - time.monotonic(), 0))
