"""A group: cases that did not pass, and that seem to have one cause."""

from dataclasses import dataclass

from dmabench.results.case import Count


@dataclass(frozen=True)
class Group:
    """One item of a result file's `groups`."""

    patterns: tuple[str, ...]
    symptom: str
    common: str | None = None  # what sets them apart from the cases that passed
    path: str = ""
    cases: tuple[Count, ...] = ()  # their places in `results`
    # The rest come from shrinking.
    file: str | None = None
    command: str | None = None  # which runs that file
    remarks: tuple[str, ...] = ()  # how its twin differs, or why there is no file
