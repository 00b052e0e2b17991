"""Says how times were taken, and marks the ratios of times that were taken in different ways."""

from collections.abc import Iterable

from dmabench.results import Result

MARK = "*"
KEY = f"{MARK} only one of the two times includes submission, the host's work of issuing the calls"


def marked(text: str, is_mixed: bool) -> str:
    return text + MARK if is_mixed else text


def key_for(ratios: Iterable[str]) -> list[str]:
    """The line that explains the mark, if any of these texts ends with it."""
    return [KEY] if any(text.endswith(MARK) for text in ratios) else []


def submission_text(result: Result | None) -> str:
    """`hidden` or `included`; or nothing, for an untimed case or an older file."""
    return (result.timing.submission or "") if result and result.timing else ""
