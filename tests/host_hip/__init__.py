"""A HIP runtime on host memory, so that the real backend and kernels run with no GPU.

`python tests/host_hip/__init__.py` builds it, and prints the folder to give as ROCM_PATH.
runtime.cpp lists the variables that steer it. It is no model of AMD hardware or of its speed.
"""

import hashlib
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

from dmabench.backends.kernel_cache import cache_folder

HERE = Path(__file__).parent.resolve()
_NATIVE = HERE.parent.parent / "dmabench/native"


@cache
def root():
    sources = [
        *sorted(HERE.glob("*.h")),
        *sorted(HERE.glob("*.cpp")),
        *sorted(_NATIVE.glob("*_api.h")),
    ]
    digest = hashlib.sha256(b"".join([bytes(HERE), *map(Path.read_bytes, sources)])).hexdigest()
    folder = cache_folder() / f"host-hip-{digest[:12]}"
    for source, library in (("runtime.cpp", "libamdhip64.so"), ("compiler.cpp", "libhiprtc.so")):
        if not (folder / "lib" / library).exists():
            _build(HERE / source, folder / "lib" / library, f"host-{digest[:12]}")
    return folder


def _build(source, library, architecture):
    library.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=library.parent) as scratch:
        draft = Path(scratch, library.name)
        # The architecture's name keys the cache of kernels, so it follows these sources.
        defines = [f'-DFOLDER="{HERE}"', f'-DARCHITECTURE="{architecture}"']
        flags = ["-std=c++17", "-O2", "-Wall", "-shared", "-fPIC", f"-I{_NATIVE}", *defines]
        subprocess.run(["g++", *flags, source, "-o", draft, "-ldl", "-pthread"], check=True)
        draft.replace(library)


def environment(**settings):
    """For a command with `--backend hip`."""
    steering = {f"HOST_HIP_{name.upper()}": str(value) for name, value in settings.items()}
    libraries = {"ROCM_PATH": str(root()), "DMABENCH_CUPTI": str(root() / "lib/libamdhip64.so")}
    return os.environ | libraries | steering


if __name__ == "__main__":
    print(root())
