"""Which file of each GPU library a process really loaded, and the copies that it passed over."""

import os
import re
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from dmabench.backends import backend_named

_ROCM_LIBRARIES = ("libamdhip64", "libhiprtc", "libhsa-runtime64", "libamd_comgr")
_SYSTEM_FOLDERS = (
    "usr/local/cuda*/compat",
    "usr/local/cuda*/compat/lib*",
    "usr/local/cuda*/lib64",
    "usr/local/nvidia/lib*",
    "opt/rocm*/lib",
)
_WHEEL_FOLDERS = ("nvidia/*/lib", "_rocm_sdk_*/lib", "torch/lib")
_LDCONFIG_SECONDS = 5


def mapped_files(pid: int) -> set[Path]:
    """The files that a process has mapped. It works even on one that is stuck in a driver."""
    try:
        lines = Path(f"/proc/{pid}/maps").read_bytes().splitlines()
    except OSError:
        return set()
    rows = (os.fsdecode(line).split(maxsplit=5) for line in lines)
    return {Path(row[5]) for row in rows if len(row) == 6}


def libraries_of(backend: str, mapped: Collection[Path]) -> dict[str, dict[str, Any]]:
    """For each of the backend's libraries, the files loaded and the other copies found."""
    names = backend_named(backend).libraries
    folders = list(dict.fromkeys(_folders())) if names else []
    libraries = {}
    for name in names:
        loaded = sorted(file for file in mapped if file.name.startswith(f"{name}.so"))
        found = dict.fromkeys(file for folder in folders for file in _copies(name, folder))
        libraries[name] = {
            "loaded": [str(file) for file in loaded],
            "other_copies": [str(file) for file in found if file not in loaded],
        }
    return libraries


def library_warnings(backend: str, libraries: dict[str, dict[str, Any]]) -> Iterator[str]:
    own = backend_named(backend).own_libraries
    libraries = {name: files for name, files in libraries.items() if name not in own}
    yield from _mixed_releases(libraries)
    for name, files in libraries.items():
        if len(files["loaded"]) > 1:
            yield f"{name} is loaded from several files: {', '.join(files['loaded'])}"
        for loaded in files["loaded"]:
            newest = max(files["other_copies"], key=_version, default=loaded)
            if Path(loaded).parent.name == "stubs":
                yield f"{loaded} is a stub for linking; take its folder out of LD_LIBRARY_PATH"
            elif _is_newer(_version(newest), _version(loaded)):
                setting = "ROCM_PATH" if name in _ROCM_LIBRARIES else "LD_LIBRARY_PATH"
                if "rocm_sdk" in loaded:
                    setting = "the rocm_sdk wheel, which hip-python prefers to ROCM_PATH"
                yield f"{loaded} shadows the newer {newest}; if that one is meant, see {setting}"


def _mixed_releases(libraries: dict[str, dict[str, Any]]) -> Iterator[str]:
    """Warns if HIP and hipRTC differ in release, which only hipRTC's file name tells."""
    names = ("libamdhip64", "libhiprtc")
    files = [file for name in names for file in libraries.get(name, {}).get("loaded", ())]
    if len({version[0] for version in map(_version, files) if version}) > 1:
        yield f"{' and '.join(files)} are from different releases of ROCm; see ROCM_PATH"


def _version(file: str) -> list[int]:
    """A library's version, as far as its file name tells."""
    return [int(part) for part in re.findall(r"\.(\d+)", file.rpartition(".so")[2])]


def _is_newer(version: list[int], than: list[int]) -> bool:
    return version[: len(than)] > than


def _copies(name: str, folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield from (file.resolve() for file in sorted(folder.glob(f"{name}.so*")) if file.is_file())


def _folders() -> Iterator[Path]:
    yield from map(Path, filter(None, os.environ.get("LD_LIBRARY_PATH", "").split(":")))
    for variable in ("ROCM_PATH", "ROCM_HOME"):
        if root := os.environ.get(variable):
            yield Path(root, "lib")
    with suppress(OSError, subprocess.SubprocessError):
        listing = subprocess.check_output(["/sbin/ldconfig", "-p"], timeout=_LDCONFIG_SECONDS)
        files = re.findall(r"\(libc6,[^)]*64[^)]*\) => (.+)", os.fsdecode(listing))
        yield from (Path(file).parent for file in files)
    places = [("/", _SYSTEM_FOLDERS), *((entry, _WHEEL_FOLDERS) for entry in sys.path)]
    for root, patterns in places:
        for pattern in patterns:
            with suppress(OSError):
                yield from sorted(Path(root).glob(pattern))
