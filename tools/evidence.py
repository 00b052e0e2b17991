"""Runs the long form of `accept` and the selftest, and packs their output in one file."""

import argparse
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from dmabench.backends import NAMES

_CANNOT_RUN = 2


def collect(backend: str, folder: Path, accept_options: Sequence[str] = ("--long",)) -> int:
    """Leaves FOLDER.tar.gz. If the node goes down before that, the folder has what was done."""
    folder.mkdir()
    (folder / "commit.txt").write_text(_commit())
    try:
        status = _dmabench("accept", *accept_options, "--backend", backend, "--out", str(folder))
        if status != _CANNOT_RUN:  # last, because it makes the device fault
            files = ("--json", str(folder / "steps/selftest.json"))
            status |= _dmabench("selftest", "--backend", backend, *files)
    finally:
        shutil.make_archive(str(folder), "gztar", folder.parent, folder.name)
        shutil.rmtree(folder)
    return int(bool(status))


def _dmabench(*words: str) -> int:
    print(f"$ dmabench {' '.join(words)}", flush=True)
    command = subprocess.Popen([sys.executable, "-m", "dmabench", *words])
    try:
        return command.wait()
    except KeyboardInterrupt:
        command.terminate()
        command.wait()  # it writes what it has finished
        raise


def _commit() -> str:
    command = ["git", "-C", str(Path(__file__).parent), "describe", "--always", "--dirty"]
    try:
        return subprocess.check_output(command, text=True, stderr=subprocess.DEVNULL)
    except (OSError, subprocess.CalledProcessError):
        return "unknown\n"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("backend", choices=NAMES)
    folder = Path(time.strftime("evidence-%Y%m%d-%H%M%S"))
    try:
        status = collect(parser.parse_args().backend, folder)
    except KeyboardInterrupt:
        status = 128 + signal.SIGINT
    print(f"wrote {folder}.tar.gz")
    sys.exit(status)
