"""Which extra, cuda12 or cuda13, suits a machine's NVIDIA driver and GPUs.

tools/install.py loads this file before dmabench is installed, so it imports only the standard
library. Run as a program, it prints what the driver answers.
"""

import ctypes
import json
import os
import subprocess
import sys
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from typing import NamedTuple

# What nvrtcGetSupportedArchs gives in 12.9, the last release of CUDA 12. 70 means sm_70.
_CUDA_12 = {50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90, 100, 101, 103, 120, 121}
_OLDEST_IN_CUDA_13 = 75  # it has no last: its releases still add GPUs
_RENAMED_IN_CUDA_13 = 101  # to sm_110
_MAJORS = (13, 12)  # the preferred one first
_CAPABILITY_MAJOR, _CAPABILITY_MINOR = 75, 76
_DRIVER_SECONDS = 60


class Machine(NamedTuple):
    """The major CUDA version of a driver, or 0 if unknown, and its visible GPUs' architectures."""

    driver: int
    architectures: list[int]

    def suiting(self) -> list[int]:
        """The major versions that have an extra, run on this driver and compile for every GPU."""
        return [
            major
            for major in _MAJORS
            if major <= self.driver and all(compiles(major, one) for one in self.architectures)
        ]

    def advice(self) -> str:
        """What to install. The two extras' builds of CuPy overwrite each other's files."""
        if not self.driver:
            return "see that nvidia-smi works, then install the cuda12 or cuda13 extra"
        if suiting := self.suiting():
            install = f"install dmabench with its cuda{suiting[0]} extra, in a new environment"
            if self.architectures:
                return install
            unless = f" (or cuda12, for a GPU before sm_{_OLDEST_IN_CUDA_13})"
            return f"see that nvidia-smi lists a GPU, then {install}{unless if suiting[1:] else ''}"
        if newer := self._replace(driver=_MAJORS[0]).suiting():
            major = newer[-1]
            return f"upgrade the NVIDIA driver to CUDA {major}, and install the cuda{major} extra"
        if oldest := [one for one in self.architectures if one < min(_CUDA_12)]:
            return f"no extra compiles for {_names(oldest)}; hide it with CUDA_VISIBLE_DEVICES"
        shares = [
            f"cuda{major} for {_names(one for one in self.architectures if compiles(major, one))}"
            for major in _MAJORS
        ]
        return (
            f"no one extra compiles for all these GPUs; install {' and '.join(shares)}, each in "
            "its own environment, and choose the GPUs with CUDA_VISIBLE_DEVICES"
        )


def compiles(major: int, architecture: int) -> bool:
    """Whether the newest NVRTC of a major version is expected to take an architecture."""
    if major == 12:
        return architecture in _CUDA_12
    return architecture >= _OLDEST_IN_CUDA_13 and architecture != _RENAMED_IN_CUDA_13


def this_machine() -> Machine | None:
    """What the NVIDIA driver says, or None if there is none.

    Another process asks it, since a broken driver may hang or crash.
    """
    command = [sys.executable, "-I", "-S", __file__]
    asking = subprocess.Popen(command, stdout=subprocess.PIPE)
    try:
        output = asking.communicate(timeout=_DRIVER_SECONDS)[0]
    except subprocess.TimeoutExpired as error:
        asking.kill()  # and no wait: a process that is stuck in the kernel does not die
        output = error.output or b""
    answers = [json.loads(line) for line in output.splitlines() if line.startswith(b"[")]
    return Machine(*answers[-1]) if answers else None


def start_advice(installed: int | None = None) -> str:
    """The remedy for a backend that cannot start, given the major version that it has, if any."""
    machine = this_machine() or Machine(0, [])
    if installed and (not machine.driver or installed in machine.suiting()):
        return "see that nvidia-smi works"
    return machine.advice()


def loaded_nvrtc() -> int | None:
    """The major version of the NVRTC that this process has loaded."""
    return next((major for major in _MAJORS if supported_architectures(major)), None)


def cuda_mismatches(driver: int, nvrtc: Sequence[int], architectures: Iterable[str]) -> list[str]:
    """Why the loaded NVRTC does not suit the driver's major version or a GPU, with the remedy."""
    machine = Machine(driver, [int(name.removeprefix("sm_")) for name in architectures])
    name = "NVRTC {}.{}".format(*nvrtc)
    supported = supported_architectures(nvrtc[0])
    symptoms = []
    if nvrtc[0] > driver:
        symptoms.append(f"{name} needs a newer driver than this one, which is for CUDA {driver}")
    if supported and (refused := set(machine.architectures) - set(supported)):
        symptoms.append(f"{name} {_refusal(refused, supported)}")
    return [f"{', and '.join(symptoms)}; {machine.advice()}"] if symptoms else []


def supported_architectures(major: int) -> list[int]:
    """What an NVRTC that is already loaded says it compiles for. Empty if it cannot be asked."""
    with suppress(OSError, AttributeError):
        nvrtc, count = ctypes.CDLL(f"libnvrtc.so.{major}", os.RTLD_NOLOAD), ctypes.c_int()
        if not nvrtc.nvrtcGetNumSupportedArchs(ctypes.byref(count)):
            architectures = (ctypes.c_int * count.value)()
            if not nvrtc.nvrtcGetSupportedArchs(architectures):
                return list(architectures)
    return []


def _refusal(refused: Collection[int], supported: Collection[int]) -> str:
    if max(refused) < min(supported):
        return f"is too new for {_names(refused)}: it starts at sm_{min(supported)}"
    if min(refused) > max(supported):
        return f"is too old for {_names(refused)}: it ends at sm_{max(supported)}"
    return f"does not compile for {_names(refused)}"


def _names(architectures: Iterable[int]) -> str:
    return ", ".join(f"sm_{one}" for one in sorted(set(architectures)))


def _ask_the_driver() -> None:
    """Prints a Machine after each step, so that the last line holds all that was learnt."""

    def tell(driver: int, architectures: list[int]) -> None:
        print(json.dumps([driver, architectures]), flush=True)

    def ask(function: str, *arguments: int) -> int:
        answer = ctypes.c_int()
        if getattr(cuda, function)(ctypes.byref(answer), *arguments):
            raise OSError(function)
        return answer.value

    with suppress(OSError, AttributeError):
        cuda = ctypes.CDLL("libcuda.so.1")
        tell(0, [])
        tell(driver := ask("cuDriverGetVersion") // 1000, [])
        cuda.cuInit(0)  # if it fails, so does the next call
        devices = [ask("cuDeviceGet", number) for number in range(ask("cuDeviceGetCount"))]
        architectures = [
            10 * ask("cuDeviceGetAttribute", _CAPABILITY_MAJOR, device)
            + ask("cuDeviceGetAttribute", _CAPABILITY_MINOR, device)
            for device in devices
        ]
        tell(driver, architectures)


if __name__ == "__main__":
    _ask_the_driver()
