"""Installs a checkout or a wheel with the extra that this machine's GPU driver needs."""

import argparse
import ctypes
import platform
import subprocess
import sys
from pathlib import Path


def gpu_extras(with_hip: bool) -> list[str]:
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return ["hip"] if Path("/dev/kfd").exists() else []
    has_wheels = platform.machine() == "x86_64"
    return ["cuda13" if version.value >= 13000 else "cuda12"] + ["hip"] * (with_hip and has_wheels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("extras", nargs="*")
    parser.add_argument("--with-hip", action="store_true", help="for hip-on-cuda as well")
    given = parser.parse_args()
    extras = ",".join(given.extras + gpu_extras(given.with_hip))
    editable = ["--editable"] if given.target.is_dir() else []
    requirement = f"{given.target}[{extras}]" if extras else str(given.target)
    sys.exit(
        subprocess.call([sys.executable, "-m", "pip", "install", "-q", *editable, requirement])
    )
