"""Runs all that says whether a backend works on this machine, and packs the output in one file."""

import argparse
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

# The selftest is last, because it makes the device fault.
STEPS = {
    "doctor": "doctor",
    "fused": "check --path fused",
    "calls": "check --path naive --path pitched --max-chunks 100000",
    "others": "check --path batch --path graph --path pool-relay --max-chunks 10000",
    "fuzz": "fuzz --seed 1 --count 1000 --path naive --path pitched --path fused",
    "bench": "bench --path pitched --path fused",
    "selftest": "selftest",
}


def collect(steps: Mapping[str, str], backend: str, archive: Path) -> int:
    """Goes on after a failure, and packs after each step, since the next may take the node down."""
    statuses = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, words in steps.items():
            line = f"dmabench {words} --backend {backend} --json {name}.json"
            print(line, flush=True)
            with (folder / f"{name}.txt").open("w") as log:
                command = [sys.executable, "-m", *line.split()]
                statuses.append(subprocess.call(command, cwd=folder, stdout=log, stderr=log))
                print(f"\nexit status {statuses[-1]} from: {line}", file=log)
            print(f"  exit status {statuses[-1]}")
            with tarfile.open(draft := archive.with_suffix(".part"), "w:gz") as packed:
                packed.add(folder, "evidence")
            draft.replace(archive)
    print(f"wrote {archive}")
    return int(any(statuses))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend")
    backend = parser.parse_args().backend
    sys.exit(collect(STEPS, backend, Path(time.strftime("evidence-%Y%m%d-%H%M%S.tar.gz"))))
