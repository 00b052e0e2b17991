"""Installs AMD's runtime, builds the emulated GPU, and gives the variables that join the two."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from topology import ARCHITECTURES, topology_files

HERE = Path(__file__).parent.resolve()
PACKAGES = ("hip-runtime-amd=6.3.3", "llvm-tools=19.1.7")
_SOURCE_FOLDERS = (HERE / "driver", HERE / "interpreter")


class SetupError(Exception):
    """The emulator cannot be made ready. The message says what to do."""


def environment(architecture=None):
    """The variables to add to a process's own, so that its HIP runs on the emulated GPUs."""
    architecture = architecture or os.environ.get("DMABENCH_EMULATOR_ARCHITECTURE") or "gfx942"
    if architecture not in ARCHITECTURES:
        raise SetupError(f"the emulator has {' and '.join(ARCHITECTURES)}, not {architecture}")
    prefix = _rocm_prefix()
    folder = _built_emulator(prefix)
    preloaded = [str(folder / "libemulator.so"), *os.environ.get("LD_PRELOAD", "").split()]
    return {
        "ROCM_PATH": str(prefix),
        "LD_PRELOAD": " ".join(preloaded),
        "DMABENCH_EMULATOR_TOPOLOGY": str(folder / architecture),
    }


def _cache_folder():
    """Not DMABENCH_CACHE, which is often a new folder for each run."""
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "dmabench-emulator"


def _make_once(folder, make):
    """Calls `make(folder)` unless that has succeeded before. Other processes wait for it."""
    finished = folder / "finished"
    if not finished.exists():
        with _locked(folder.with_name(f"{folder.name}.lock")):
            if not finished.exists():
                shutil.rmtree(folder, ignore_errors=True)
                make(folder)
                finished.touch()
    return folder


@contextmanager
def _locked(file):
    file.parent.mkdir(parents=True, exist_ok=True)
    with file.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _run(command, **options):
    if not shutil.which(command[0]):
        raise SetupError(f"the emulator needs {command[0]}; install it")
    # Standard output belongs to the user's command.
    if subprocess.run(command, stdout=sys.stderr, text=True, **options).returncode:
        raise SetupError(f"{command[0]} failed")


def _rocm_prefix():
    if not (chosen := os.environ.get("DMABENCH_TEST_ROCM")):
        return _make_once(_cache_folder() / "-".join(PACKAGES).replace("=", "-"), _install)
    if not Path(chosen, "lib/libamdhip64.so").exists():
        raise SetupError(f"DMABENCH_TEST_ROCM is {chosen}, which has no lib/libamdhip64.so")
    return Path(chosen).resolve()


def _install(prefix):
    print(f"Installing {' and '.join(PACKAGES)} in {prefix}", file=sys.stderr)
    channel = ("--override-channels", "--channel", "conda-forge")
    _run(["micromamba", "create", "--quiet", "--yes", "--prefix", prefix, *channel, *PACKAGES])


def _built_emulator(prefix):
    flags = _compiler_flags(prefix)
    files = sorted(file for folder in _SOURCE_FOLDERS for file in folder.iterdir())
    topologies = {name: topology_files(name) for name in ARCHITECTURES}
    recipe = repr([flags, topologies, [file.read_bytes() for file in files]])

    def build(folder):
        for architecture, topology in topologies.items():
            for path, text in topology.items():
                (folder / architecture / path).parent.mkdir(parents=True, exist_ok=True)
                (folder / architecture / path).write_text(text)
        # Linux's header of the driver includes <drm/drm.h>, which Debian does not have.
        (folder / "drm").symlink_to(prefix / "include/libdrm")
        # As one unit, the standard headers are compiled only once.
        unit = "".join(f'#include "{file}"\n' for file in files if file.suffix == ".cpp")
        output = ("-o", folder / "libemulator.so")
        _run(["g++", "-xc++", "-", "-xnone", f"-I{folder}", *flags, *output], input=unit)

    digest = hashlib.sha256(recipe.encode()).hexdigest()[:12]
    return _make_once(_cache_folder() / f"build-{digest}", build)


def _compiler_flags(prefix):
    processor = set(Path("/proc/cpuinfo").read_text().split())
    return [
        *("-std=c++20", "-O2", "-ftree-vectorize", "-fno-strict-aliasing", "-ffp-contract=off"),
        *(f"-m{feature}" for feature in ("avx2", "bmi2", "fma", "popcnt") if feature in processor),
        *("-Wall", "-Wextra", "-U_FORTIFY_SOURCE", "-shared", "-fPIC", "-pthread"),
        *("-fvisibility-inlines-hidden", "-fno-semantic-interposition"),
        *(f"-isystem{prefix}/{folder}" for folder in ("include", "include/libdrm")),
        # The first C++ library to be loaded serves the whole process, and AMD's need this new one.
        *(f"{prefix}/lib/libstdc++.so.6", f"-Wl,-rpath,{prefix}/lib", "-ldl"),
    ]
