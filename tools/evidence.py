"""Runs all that says whether a backend works on this machine, and packs the output in one file."""

import argparse
import io
import signal
import subprocess
import sys
import tarfile
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from dmabench.backends import NAMES
from dmabench.storage import write_atomically

_CANNOT_RUN = 2
# The selftest is last, because it makes the device fault.
STEPS = {
    "doctor": "doctor",
    "fused": "check --path fused",
    "calls": "check --path naive --path pitched --max-chunks 100000",
    "others": "check --path batch --path graph --path pool-relay --max-chunks 10000",
    "indexed": "check --set indexed --set in-place --path all --max-chunks 10000",
    "fuzz": "fuzz --seed 1 --count 1000 --path naive --path pitched --path fused",
    "bench": "bench --path pitched --path fused",
    "streams": "check --ordering --neighbours --only fill-r* --only *-rows --only transpose-odd*",
    "devices": "devices",
    "soak": "soak --duration 2m --threads 4 --devices all",
    "selftest": "selftest",
}


def collect(steps: Mapping[str, str], backend: str, archive: Path) -> int:
    """Goes on after a failure, and packs after each step, since the next may take the node down."""
    failed = False
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "commit.txt").write_text(_commit())
        for name, words in steps.items():
            try:
                status = _run(
                    f"dmabench {words} --backend {backend} --json {name}.json", folder, name
                )
            finally:
                _pack(folder, archive)
            failed |= bool(status)
            if name == "doctor":
                print((folder / "doctor.txt").read_text(errors="replace"))
                if status == _CANNOT_RUN:
                    break
    return int(failed)


def _run(line: str, folder: Path, name: str) -> int:
    print(line, flush=True)
    with (folder / f"{name}.txt").open("w") as log:
        command = [sys.executable, "-m", *line.split()]
        step = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        try:
            status = step.wait()
        except KeyboardInterrupt:
            step.terminate()
            step.wait()  # it writes what it has finished
            raise
        print(f"\nexit status {status} from: {line}", file=log)
    print(f"  exit status {status}")
    return status


def _pack(folder: Path, archive: Path) -> None:
    with tarfile.open(fileobj=(content := io.BytesIO()), mode="w:gz") as packed:
        packed.add(folder, "evidence")
    write_atomically(archive, content.getvalue())


def _commit() -> str:
    command = ["git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return "unknown\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=NAMES)
    backend = parser.parse_args().backend
    archive = Path(time.strftime("evidence-%Y%m%d-%H%M%S.tar.gz"))
    try:
        status = collect(STEPS, backend, archive)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    print(f"wrote {archive}")
    sys.exit(status)
