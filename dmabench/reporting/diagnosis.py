"""The doctor's findings for a person to read."""

from collections.abc import Iterator
from typing import Any

from rich.console import Console

from dmabench.reporting.terminal import plain, print_explanation, verdict_counts
from dmabench.results import Result, Verdict
from dmabench.units import size_text

_VERSIONS = ("system", "driver", "runtime", "compiler", "cupy", "hip-python", "wavefront", "cores")
_LABEL_WIDTH = 18
_STACK_LINES = 5


def print_diagnosis(
    console: Console, backend: str, reason: str | None, facts: dict[str, Any], trials: list[Result]
) -> None:
    failures = [result for result in trials if result.failed]
    state = "cannot run" if reason else "starts, but fails" if failures else "usable"
    style = "red" if failures else "yellow" if reason else "green"
    console.print(plain(f"backend {backend}: {state}", f"bold {style}"))
    rows = [("why", reason)] if reason else []
    for label, text in (*rows, *_facts(facts), *_trials(trials)):
        style = "yellow" if label in ("warning", "profiler") else ""
        console.print(plain(f"  {label:{_LABEL_WIDTH}}{text}", style))
    for result in failures:
        print_explanation(console, result)
    console.print()


def _facts(facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for number, device in enumerate(facts.get("devices", ())):
        size = size_text(device["memory_bytes"])
        yield f"device {number}", f"{device['name']}, {device['architecture']}, {size}"
    if "device" in facts and "devices" not in facts:
        yield "device", facts["device"]
    yield from ((key, str(facts[key])) for key in _VERSIONS if key in facts)
    if "driver" in facts:
        yield "versions", "; ".join(facts["mismatches"]) or "no mismatch found"
    for name, files in facts.get("libraries", {}).items():
        if files["loaded"] or files["other_copies"]:
            yield name, ", ".join(files["loaded"]) or "not loaded"
        verb = "shadows" if files["loaded"] else "found"
        yield from (("", f"{verb} {file}") for file in files["other_copies"])
    for feature, state in facts.get("features", {}).items():
        yield "feature", f"{feature}: {'usable' if state['usable'] else state['reason']}"
    yield from (
        ("variable", f"{name}={value}") for name, value in facts.get("variables", {}).items()
    )
    yield from (("profiler", sign) for sign in facts.get("profiler", ()))
    yield from (("warning", warning) for warning in facts.get("warnings", ()))
    yield from (("stack", line) for line in facts.get("stack", "").splitlines()[:_STACK_LINES])


def _trials(trials: list[Result]) -> Iterator[tuple[str, str]]:
    if trials:
        yield "tiny copies", verdict_counts(trials)
    for result in trials:
        if result.verdict is Verdict.SKIPPED:
            yield "", f"skipped {result.pattern} on {result.path}: {result.reason}"
