"""What a C engine's ledger costs in `bench`, and how long a million of its rows take to judge."""

import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from dmabench.patterns.model import Pattern, Side
from dmabench.runner.requests import Case, Limits
from dmabench.runner.supervisor import Supervisor

ROOT = Path(__file__).parent.parent
ENGINE = (ROOT / "tests/engines/contract.c").read_text()  # it records a row for each element
ROUNDS = 15


def gather(elements: int, itemsize: int) -> Pattern:
    name = f"{elements:,} elements of {itemsize} bytes"
    return Pattern(name, "copy", (elements,), itemsize, Side((itemsize,)), Side((2 * itemsize,)))


def built(source: str, library: Path) -> str:
    flags = ["-O2", "-shared", "-fPIC", f"-I{ROOT / 'dmabench/include'}"]
    subprocess.run(["cc", *flags, "-xc", "-", "-o", library], input=source, text=True, check=True)
    return f"{library}:my_engine"


def timed_seconds(supervisor: Supervisor, pattern: Pattern, engine: str) -> float:
    timing = supervisor.run(Case(pattern, engine, timed=True)).timing
    assert timing
    return timing.seconds


def checking_seconds(supervisor: Supervisor, pattern: Pattern, engine: str) -> float:
    start = time.perf_counter()
    result = supervisor.run(Case(pattern, engine))
    assert (result.verdict, result.rows) == ("pass", pattern.shape[0])
    return time.perf_counter() - start


def main(folder: Path) -> None:
    recording = built(ENGINE, folder / "with.so")
    silent = built(re.sub(r".*dmabench_record.*", "", ENGINE), folder / "without.so")
    million = gather(1_000_000, 8)
    with Supervisor("cpu", [recording, silent], Limits()) as supervisor:
        print(supervisor.environment.device)
        for pattern in (million, gather(65_536, 256), gather(64, 64)):
            pairs = [
                [timed_seconds(supervisor, pattern, engine) for engine in (recording, silent)]
                for _ in range(ROUNDS)
            ]
            with_ledger, without = map(min, zip(*pairs, strict=True))
            print(f"{pattern.name}: {with_ledger * 1e6:.1f} us with, {without * 1e6:.1f} without")
        checks = [checking_seconds(supervisor, million, recording) for _ in range(ROUNDS)]
        print(
            f"the whole check, with a million rows in each run: {statistics.median(checks):.2f} s"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
