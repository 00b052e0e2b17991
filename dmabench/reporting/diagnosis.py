"""The doctor's findings for a person to read."""

from collections.abc import Iterator

from rich.console import Console

from dmabench.reporting.connections import connection_lines
from dmabench.reporting.terminal import plain, print_explanation
from dmabench.results import Environment, Result, Verdict
from dmabench.results.case import verdict_counts
from dmabench.units import size_text

_LABEL_WIDTH = 18
_STACK_LINES = 5


def print_diagnosis(
    console: Console, backend: str, reason: str | None, facts: Environment, trials: list[Result]
) -> None:
    failures = [result for result in trials if result.failed]
    state = "cannot run" if reason else "starts, but fails" if failures else "usable"
    style = "red" if failures else "yellow" if reason else "green"
    console.print(plain(f"backend {backend}: {state}", f"bold {style}"))
    rows = [("why", reason)] if reason else []
    for label, text in (
        *rows,
        *_hardware(facts),
        *_versions(facts),
        *_surroundings(facts),
        *_trials(trials),
    ):
        style = "yellow" if label in ("warning", "profiler") else ""
        console.print(plain(f"  {label:{_LABEL_WIDTH}}{text}", style))
    for result in failures:
        print_explanation(console, result)
    console.print()


def _hardware(facts: Environment) -> Iterator[tuple[str, str]]:
    for number, device in enumerate(facts.devices or ()):
        size = size_text(device.memory_bytes)
        yield f"device {number}", f"{device.name}, {device.architecture}, {size}"
        yield from (("", line) for line in connection_lines(device))
    if facts.device and not facts.devices:
        yield "device", facts.device


def _versions(facts: Environment) -> Iterator[tuple[str, str]]:
    rows = {
        "placement": facts.placement,
        "host": facts.host,
        "system": facts.system,
        "driver": facts.driver,
        "runtime": facts.runtime,
        "compiler": facts.compiler,
        "cupy": facts.cupy,
        "hip-python": facts.hip_python,
        "wavefront": facts.wavefront,
        "cores": facts.cores,
    }
    yield from ((label, str(value)) for label, value in rows.items() if value is not None)
    if facts.driver:
        yield "versions", "; ".join(facts.mismatches or ()) or "no mismatch found"


def _surroundings(facts: Environment) -> Iterator[tuple[str, str]]:
    for name, files in (facts.libraries or {}).items():
        if files.loaded or files.other_copies:
            yield name, ", ".join(files.loaded) or "not loaded"
        verb = "shadows" if files.loaded else "found"
        yield from (("", f"{verb} {file}") for file in files.other_copies)
    for feature, state in (facts.features or {}).items():
        yield "feature", f"{feature}: {'usable' if state.usable else state.reason}"
    yield from (("variable", f"{name}={value}") for name, value in (facts.variables or {}).items())
    yield from (("profiler", sign) for sign in facts.profiler or ())
    yield from (("warning", warning) for warning in facts.warnings or ())
    yield from (("stack", line) for line in (facts.stack or "").splitlines()[:_STACK_LINES])


def _trials(trials: list[Result]) -> Iterator[tuple[str, str]]:
    if trials:
        yield "tiny copies", verdict_counts(trials)
    for result in trials:
        if result.verdict is Verdict.SKIPPED:
            yield "", f"skipped {result.pattern} on {result.path}: {result.reason}"
