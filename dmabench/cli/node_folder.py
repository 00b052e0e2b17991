"""A node's acceptance as it goes: its report, and the three files that are kept whole with it."""

import io
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from rich.console import Console

from dmabench.acceptance.outcomes import failures_so_far, outcome_of, summed_up
from dmabench.acceptance.processes import run_jobs
from dmabench.acceptance.steps import DOCTOR, Step, batches_of
from dmabench.analysis.causes import groups_of
from dmabench.analysis.folders import Labelled
from dmabench.cli.outputs import json_bytes, write_file, write_files
from dmabench.cli.run import Stopped, starting_now
from dmabench.errors import BackendError, InputError
from dmabench.ranks import for_this_rank, own_rank
from dmabench.reporting.diagnosis import print_diagnosis
from dmabench.reporting.junit import junit_xml
from dmabench.reporting.page.document import page_html, sections_of
from dmabench.reporting.page.inputs import Inputs
from dmabench.results import Finding, Report, Verdict
from dmabench.results.fitness import STEP_PATH, step_name, step_result
from dmabench.runner.doctor import Diagnosis, diagnose, document_of
from dmabench.runner.requests import Limits, Setup
from dmabench.units import counted


class NodeFolder:
    """A node's report and its files. They are named for the host, so nodes can share a folder."""

    def __init__(self, out: Path, backend: str, allows_vendor_faults: bool) -> None:
        self._allows_vendor_faults = allows_vendor_faults
        stem = for_this_rank("{host}-{rank}" if own_rank() else "{host}")
        out = Path(for_this_rank(str(out)))
        self.result_file, self._junit, self.page = (
            out / f"{stem}.{suffix}" for suffix in ("json", "xml", "html")
        )
        self.steps, self._backend = out / "steps" / stem, backend
        self.report = Report(
            starting_now(backend), timed=True, interrupted=True, is_acceptance=True
        )

    def begin(self) -> None:
        """Replaces an earlier run's files, none of which may stand in for this one's."""
        self.write()
        self.steps.mkdir(parents=True, exist_ok=True)
        for pattern in ("*.json", "*.txt", "*.toml"):
            for file in self.steps.glob(pattern):
                file.unlink()

    def write(self) -> None:
        report = replace(self.report, groups=groups_of(self.report.results))
        inputs = Inputs([Labelled(self.result_file.name, report)])
        write_files(
            (str(self.result_file), lambda: json_bytes(report.document())),
            (str(self._junit), lambda: junit_xml(report)),
            (str(self.page), lambda: page_html(sections_of(inputs))),
        )

    def examine(self, listed: Sequence[int] | None, limits: Limits) -> Sequence[int]:
        """Runs the doctor on those devices, or on all, and gives their numbers.

        Raises BackendError if the first cannot start.
        """
        first = self._diagnosis(listed[0] if listed else 0, limits)
        self.report.environment |= first.report.environment
        if first.reason:
            raise BackendError(first.reason)
        facts = self.report.environment
        numbers = listed or facts.device_numbers
        if absent := set(numbers) - set(facts.device_numbers):
            has = counted(len(facts.device_numbers), "device")
            raise BackendError(f"device {min(absent)}: {self._backend} has {has} here")
        for number in numbers:
            found = first if number == numbers[0] else self._diagnosis(number, limits)
            result = summed_up(
                step_result(DOCTOR, number), found.report, self._allows_vendor_faults
            )
            if found.reason:
                result = result.failing(Finding("cannot-start", found.reason, "worker"))
            elif facts.devices and found.report.environment.devices:
                facts.devices[number] = found.report.environment.devices[number]  # under load
            self.report.results.append(result)
        for number in sorted(set(facts.device_numbers) - set(numbers)):
            left_out = step_result(f"device {number}")
            self.report.results.append(replace(left_out, reason="--devices left it out"))
        self._write_for_now()
        return numbers

    def run(
        self, step: Step, devices: Sequence[int], options: Sequence[str], seconds: float
    ) -> None:
        """Runs a step for at most that long, unless an earlier one already took too long."""
        results, allows = self.report.results, self._allows_vendor_faults
        if late := [
            one for one in results if (one.path, one.verdict) == (STEP_PATH, Verdict.TIMEOUT)
        ]:
            reason = f"the step {step_name(late[0])} took too long, and so might this"
            results.append(replace(step_result(step.name), reason=reason))
            return
        for jobs in batches_of(step, devices, options):
            try:
                statuses = run_jobs(jobs, self.steps, seconds)
            except Stopped:
                results += (one for job in jobs for one in failures_so_far(job, self.steps, allows))
                raise
            for job, status in zip(jobs, statuses, strict=True):
                results += outcome_of(job, status, self.steps, allows)
            self._write_for_now()

    def _write_for_now(self) -> None:
        with suppress(InputError):  # the last write says so, after the remaining steps
            self.write()

    def _diagnosis(self, device: int, limits: Limits) -> Diagnosis:
        found = diagnose(self._backend, limits, Setup(device))
        stem, text = self.steps / f"{DOCTOR}-{device}", io.StringIO()
        console = Console(file=text, soft_wrap=True)
        facts, results = found.report.environment, found.report.results
        print_diagnosis(console, self._backend, found.reason, facts, results)
        write_file(f"{stem}.txt", text.getvalue().encode())
        write_file(f"{stem}.json", json_bytes(document_of(self._backend, [found])))
        return found
