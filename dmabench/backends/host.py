"""The host's memory, and facts about its processor."""

import ctypes
import mmap
import os
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from dmabench.arithmetic import round_up
from dmabench.backends.allocation import Allocation

FENCE_BYTES = 1 << 20
_HUGE_PAGE_BYTES = 2 << 20
_NO_ACCESS = 0
_MAP_FAILED = ctypes.c_void_p(-1).value

# Python's own mmap would have the kernel count the fences, which may be GiB, as memory in use.
_libc = ctypes.CDLL(None, use_errno=True)
_RANGE = (ctypes.c_void_p, ctypes.c_size_t)
_libc.mmap.argtypes = [*_RANGE, ctypes.c_int, ctypes.c_int, ctypes.c_int, ctypes.c_long]
_libc.mmap.restype = ctypes.c_void_p
_libc.mprotect.argtypes = _libc.madvise.argtypes = [*_RANGE, ctypes.c_int]
_libc.munmap.argtypes = _RANGE


def allocate_fenced(size_bytes: int, fence_bytes: int = FENCE_BYTES) -> Allocation:
    """Whole pages of host memory, with at least `fence_bytes` that fault on either side."""
    size_bytes, fence_bytes = (round_up(n, mmap.PAGESIZE) for n in (size_bytes, fence_bytes))
    reserved_bytes, flags = size_bytes + 2 * fence_bytes, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS
    reserved = _libc.mmap(None, reserved_bytes, _NO_ACCESS, flags, -1, 0)
    if reserved == _MAP_FAILED:
        raise MemoryError(os.strerror(ctypes.get_errno()))
    address, release = reserved + fence_bytes, partial(_libc.munmap, reserved, reserved_bytes)
    if _libc.mprotect(address, size_bytes, mmap.PROT_READ | mmap.PROT_WRITE):
        reason = os.strerror(ctypes.get_errno())
        release()
        raise MemoryError(reason)
    if size_bytes >= _HUGE_PAGE_BYTES:
        _libc.madvise(address, size_bytes, mmap.MADV_HUGEPAGE)  # a kernel may have none
    return Allocation(address, size_bytes, True, address + size_bytes, release)


def free_host_bytes(root: Path = Path("/")) -> int:
    """What the machine has available, or less where a container or a job has a limit."""
    machine = _number((root / "proc/meminfo").read_text(), "MemAvailable:") * 1024
    return max(min([machine, *_cgroup_headrooms(root)]), 0)


def _cgroup_headrooms(root: Path) -> Iterator[int]:
    with suppress(OSError):
        for line in (root / "proc/self/cgroup").read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if controllers not in ("", "memory"):
                continue
            names = ("limit_in_bytes", "usage_in_bytes") if controllers else ("max", "current")
            for level in (Path(group), *Path(group).parents):
                folder = root / "sys/fs/cgroup" / controllers / level.relative_to("/")
                with suppress(OSError, ValueError):  # absent, or "max"
                    limit, used = (int((folder / f"memory.{name}").read_text()) for name in names)
                    reclaimable = _number((folder / "memory.stat").read_text(), "inactive_file")
                    yield limit - used + reclaimable


def _number(text: str, label: str) -> int:
    found = re.search(rf"^{label}\s+(\d+)", text, re.MULTILINE)
    return int(found[1]) if found else 0


def processor_name() -> str:
    found = re.search(r"^model name\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return found[1] if found else platform.machine()


def last_level_cache_bytes() -> int:
    sizes = Path("/sys/devices/system/cpu/cpu0/cache").glob("index*/size")
    return max((int(size.read_text().strip("K\n")) << 10 for size in sizes), default=32 << 20)
