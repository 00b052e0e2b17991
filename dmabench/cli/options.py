"""Single options that several commands take, and the parsing of their values."""

import math
import re
import secrets
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from dmabench.analysis.fleet import MAX_RANKS
from dmabench.backends import NAMES
from dmabench.errors import InputError
from dmabench.paths import ALL_PATHS, BUILT_IN
from dmabench.patterns import sets

FAILURES_FOLDER = Path("dmabench-failures")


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


def paths_option(default: str, names: Iterable[str] = BUILT_IN) -> Any:
    """`--path`, for a command that takes these built-in paths and runs `default` without it."""
    return typer.Option(
        "--path",
        metavar="PATH",
        help=f"How to move the bytes: {', '.join(names)}; {ALL_PATHS}, for every path of "
        "dmabench's own that the backend has; or your own engine, as file.py:function or "
        "library.so:function. With LABEL= before it, the results call it LABEL. "
        f"Repeatable. By default {default}.",
    )


Files = Annotated[
    list[Path] | None, typer.Argument(metavar="[FILE]...", help="Pattern files, in TOML or JSON.")
]
Backend = Annotated[
    str | None,
    typer.Option(
        "--backend",
        metavar="NAME",
        callback=_backend,
        help=f"One of {', '.join(NAMES)}. By default the GPU's, or cpu if there is no GPU.",
    ),
]
Device = Annotated[
    int | None,
    typer.Option(
        "--device",
        metavar="N",
        min=0,
        help="The device's number. By default 0; under srun or mpirun, the local rank.",
    ),
]
Devices = Annotated[
    str, typer.Option("--devices", metavar="LIST", help="The devices to use, such as 0,1; or all.")
]
LimitsFile = Annotated[
    Path | None,
    typer.Option(
        "--limits", metavar="FILE", help="The least speed of each link and direction, in TOML."
    ),
]
Sets = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="NAME",
        help=f"A built-in set of patterns: {', '.join(sets.NAMES)}. Repeatable.",
    ),
]
Only = Annotated[
    list[str] | None,
    typer.Option("--only", metavar="GLOB", help="Only the patterns whose names match. Repeatable."),
]
Timeout = Annotated[
    float,
    typer.Option(
        "--timeout",
        metavar="SECONDS",
        callback=positive,
        help="A path that runs for longer ends as `timeout`.",
    ),
]
StallSeconds = Annotated[
    float,
    typer.Option(
        "--stall-seconds",
        metavar="SECONDS",
        callback=positive,
        help="A path that makes no progress for this long ends as `stalled`.",
    ),
]
MaxChunks = Annotated[
    int,
    typer.Option(
        "--max-chunks",
        metavar="N",
        min=1,
        help="A path that needs more than N calls issues only the first and last N/2.",
    ),
]
Seed = Annotated[
    int | None,
    typer.Option(
        "--seed",
        metavar="N",
        help="The seed of the random choices. By default a new one, which is printed.",
    ),
]
Ordering = Annotated[
    bool,
    typer.Option(
        "--ordering",
        help="Also check stream order: run each case between a producer and a consumer on other "
        "streams, joined by events.",
    ),
]
Neighbours = Annotated[
    bool,
    typer.Option(
        "--neighbours",
        help="Also run each case while other work writes the gaps in its destination, to catch a "
        "path that writes them back.",
    ),
]
FailFast = Annotated[bool, typer.Option("--fail-fast", help="Stop at the first case that fails.")]
KnownFile = Annotated[
    str | None,
    typer.Option(
        "--known",
        metavar="RESULT",
        help="An earlier result file. A case with the same failing verdict in it is shown as "
        "known, and does not change the exit status.",
    ),
]
Expect = Annotated[
    int | None,
    typer.Option(
        "--expect",
        metavar="N",
        min=1,
        max=MAX_RANKS,
        help="The number of ranks in the job. By default as the files say.",
    ),
]
Json = Annotated[
    str | None,
    typer.Option("--json", metavar="FILE", help="Write the results as JSON; - is standard output."),
]
Junit = Annotated[
    str | None,
    typer.Option(
        "--junit", metavar="FILE", help="Write the results as JUnit XML; - is standard output."
    ),
]
Csv = Annotated[
    str | None,
    typer.Option("--csv", metavar="FILE", help="Write the results as CSV; - is standard output."),
]
SaveTo = Annotated[
    Path, typer.Option("--save-to", metavar="FOLDER", help="Where shrunk patterns are saved.")
]
