"""Checks an installed wheel: it must hold all that this checkout ships, and run with no compiler.

Run it with the Python of an environment that has only the wheel and its requirements.
"""

import ctypes
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[1]
PACKAGE = Path(sysconfig.get_path("platlib"), "dmabench")
COMMANDS = [
    "accept --backend cpu --out node",
    "bench --backend cpu --only small-box --only halo-x-pack --path fused --json bench.json",
    "report node bench.json -o report.html",
]


def shipped() -> dict[Path, Path]:
    """The place of each installed file, and the checkout's file that it must equal."""
    places = {
        "dmabench": PACKAGE,
        "kernels": PACKAGE / "kernels",
        "cmake": Path(sys.prefix, "share/cmake/dmabench"),
    }
    return {
        place / file.relative_to(CHECKOUT / folder): file
        for folder, place in places.items()
        for file in (CHECKOUT / folder).rglob("*")
        if file.is_file()
        and file.parent.name != "__pycache__"
        and not file.is_relative_to(CHECKOUT / "dmabench/native")
    }


def main() -> None:
    wrong = [
        str(source.relative_to(CHECKOUT))
        for installed, source in shipped().items()
        if not installed.is_file() or installed.read_bytes() != source.read_bytes()
    ]
    if wrong:
        sys.exit(f"missing from the installed wheel, or different there: {' '.join(wrong)}")
    for library in ("libamdhip64.so", "libhiprtc.so"):
        ctypes.CDLL(str(PACKAGE / "hip_on_cuda/lib" / library))

    path = sysconfig.get_path("scripts")
    if compilers := [name for name in ("cc", "c++", "gcc", "g++") if shutil.which(name, path=path)]:
        sys.exit(f"{path} has {compilers[0]}; use a virtual environment")
    with tempfile.TemporaryDirectory() as folder:
        # None of these may lead to the checkout, a compiler or a cache that is already filled.
        variables = os.environ | {"PATH": path, "PYTHONPATH": "", "DMABENCH_CACHE": folder}
        for command in COMMANDS:
            print(f"$ dmabench {command}", flush=True)
            subprocess.run(["dmabench", *command.split()], cwd=folder, env=variables, check=True)


if __name__ == "__main__":
    main()
