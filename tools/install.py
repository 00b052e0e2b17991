"""Installs a checkout or a wheel with the extra that this machine's GPUs and driver need."""

import argparse
import platform
import subprocess
import sys
from importlib import metadata, util
from pathlib import Path

# Loaded by its path, since importing dmabench needs what is yet to be installed.
_spec = util.spec_from_file_location(
    "cuda_extras", Path(__file__).resolve().parents[1] / "dmabench/backends/cuda_extras.py"
)
cuda_extras = util.module_from_spec(_spec)
_spec.loader.exec_module(cuda_extras)


def warn(text: str) -> None:
    print(f"warning: {text}", file=sys.stderr)


def cuda_extra(machine: "cuda_extras.Machine") -> str:
    """An extra that is already here stays if it suits, since CuPy's two builds cannot coexist."""
    installed = [major for major in (13, 12) if any(metadata.distributions(name=cupy(major)))]
    suiting = machine.suiting()
    if suiting and installed and not set(installed) & set(suiting):
        found = f"{sys.prefix} has {cupy(installed[0])}"
        sys.exit(f"{found}, which does not suit this machine; {machine.advice()}")
    kept = [major for major in installed if major in suiting or not suiting]
    major = [*kept, *suiting, 13 if machine.driver >= 13 else 12][0]
    if not suiting:
        warn(f"installing cuda{major}, which may not work here; {machine.advice()}")
    elif not machine.architectures:
        warn(f"the driver shows no GPU, so cuda{major} is a guess; {machine.advice()}")
    return f"cuda{major}"


def cupy(major: int) -> str:
    return f"cupy-cuda{major}x"


def gpu_extras(named: list[str], with_hip: bool) -> list[str]:
    has_hip_python = platform.machine() == "x86_64"
    hip_on_cuda = ["hip"] if with_hip and has_hip_python else []
    if "cuda12" in named or "cuda13" in named:
        return hip_on_cuda
    if machine := cuda_extras.this_machine():
        return [cuda_extra(machine), *hip_on_cuda]
    if not Path("/dev/kfd").exists():
        return []
    if not has_hip_python:
        warn(f"hip-python has no wheel for {platform.machine()}, so the hip extra is left out")
        return []
    return ["hip"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("target", type=Path)
    parser.add_argument("extras", nargs="*", help="naming cuda12 or cuda13 overrides the choice")
    parser.add_argument("--with-hip", action="store_true", help="for hip-on-cuda as well")
    given = parser.parse_args()
    extras = ",".join(given.extras + gpu_extras(given.extras, given.with_hip))
    editable = ["--editable"] if given.target.is_dir() else []
    requirement = f"{given.target}[{extras}]" if extras else str(given.target)
    return subprocess.call([sys.executable, "-m", "pip", "install", "-q", *editable, requirement])


if __name__ == "__main__":
    sys.exit(main())
