"""The options that commands share."""

import math
import re
import secrets
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import typer

from dmabench.backends import NAMES
from dmabench.errors import InputError
from dmabench.faults import Fault
from dmabench.paths import ALL_PATHS, BUILT_IN
from dmabench.patterns import sets

FAILURES_FOLDER = Path("dmabench-failures")
FUZZ_COUNT = 500


def positive(seconds: float) -> float:
    if not 0 < seconds < math.inf:
        raise typer.BadParameter("must be a number of seconds above 0")
    return seconds


def share_of(option: str, percentage: str) -> float:
    with suppress(ValueError):
        if 0 <= (number := float(percentage.strip().removesuffix("%"))) < math.inf:
            return number / 100
    raise InputError(f"{option} {percentage}: must be a percentage, such as 5 or 7.5%")


def seed_or_new(seed: int | None) -> int:
    return secrets.randbelow(1_000_000) if seed is None else seed


def device_list(text: str) -> tuple[int, ...] | None:
    """None stands for all of them."""
    if text.strip().lower() == "all":
        return None
    if not re.fullmatch(r"\s*[0-9]{1,4}(\s*,\s*[0-9]{1,4})*\s*", text):
        raise InputError(f"--devices {text}: must be numbers with commas, such as 0,1; or all")
    return tuple(dict.fromkeys(map(int, text.split(","))))


def _backend(name: str | None) -> str | None:
    if name is not None and name.lower() not in NAMES:
        raise typer.BadParameter(f"must be one of {', '.join(NAMES)}")
    return name and name.lower()


Files = Annotated[list[Path] | None, typer.Argument(help="Pattern files, in TOML or JSON.")]
Backend = Annotated[
    str | None,
    typer.Option(
        "--backend", callback=_backend, help=f"{', '.join(NAMES)}. By default the GPU, if any."
    ),
]
Device = Annotated[
    int | None,
    typer.Option("--device", min=0, help="Its number. By default 0, or a cluster rank's own."),
]
Paths = Annotated[
    list[str] | None,
    typer.Option(
        "--path", help=f"{', '.join(BUILT_IN)}, {ALL_PATHS}, or file.py:function. Repeatable."
    ),
]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="NAME", help=f"{', '.join(sets.NAMES)}. Repeatable."),
]
Only = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="GLOB", help="Just the names that match. Repeatable."),
]
Timeout = Annotated[
    float, typer.Option("--timeout", callback=positive, help="Seconds that a path may run.")
]
StallSeconds = Annotated[
    float,
    typer.Option("--stall-seconds", callback=positive, help="Seconds without progress allowed."),
]
MaxChunks = Annotated[
    int,
    typer.Option(
        "--max-chunks", min=1, help="A path that needs more calls issues the first and last N/2."
    ),
]
Full = Annotated[bool, typer.Option("--full", help="Issue every call, however long it takes.")]
Inject = Annotated[
    Fault | None,
    typer.Option(
        "--inject", metavar="FAULT", case_sensitive=False, help=f"Plant one of: {', '.join(Fault)}."
    ),
]
Seed = Annotated[int | None, typer.Option("--seed", help="By default a new one, which is printed.")]
Ordering = Annotated[
    bool, typer.Option("--ordering", help="Also run each case between streams joined by events.")
]
Neighbours = Annotated[
    bool, typer.Option("--neighbours", help="Also run each case while its gaps are being written.")
]
Profiler = Annotated[
    bool, typer.Option("--profiler", help="Hold the ledger against what CUPTI sees the driver do.")
]
Wrap = Annotated[
    str | None,
    typer.Option("--wrap", metavar="COMMAND", help="Start the worker under this tool."),
]
NoSkips = Annotated[bool, typer.Option("--no-skips", help="Count a skipped case as a failure.")]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first case that fails.")]
Json = Annotated[
    str | None, typer.Option("--json", metavar="FILE", help="Write results; - is standard output.")
]
Junit = Annotated[
    str | None,
    typer.Option("--junit", metavar="FILE", help="Write JUnit XML; - is standard output."),
]
SaveTo = Annotated[
    Path, typer.Option("--save-to", metavar="FOLDER", help="Where shrunk patterns are saved.")
]
