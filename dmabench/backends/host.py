"""The host's memory, and facts about its processor."""

import ctypes
import mmap
import platform
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from dmabench.backends.base import Allocation

FENCE_BYTES = 1 << 20
_HUGE_PAGE_BYTES = 2 << 20
_NO_ACCESS = 0


def allocate_fenced(size_bytes: int) -> Allocation:
    """Between pages that fault, so that a long overrun cannot reach the checker's own memory."""
    rounded = -(-size_bytes // mmap.PAGESIZE) * mmap.PAGESIZE
    try:
        mapping = mmap.mmap(-1, rounded + 2 * FENCE_BYTES, mmap.MAP_PRIVATE | mmap.MAP_ANONYMOUS)
    except OSError as error:
        raise MemoryError(error.strerror) from None
    if size_bytes >= _HUGE_PAGE_BYTES:
        with suppress(OSError):  # not every kernel has them
            mapping.madvise(mmap.MADV_HUGEPAGE)
    start = ctypes.addressof(ctypes.c_char.from_buffer(mapping)) + FENCE_BYTES
    for fence in (start - FENCE_BYTES, start + rounded):
        if _libc.mprotect(ctypes.c_void_p(fence), ctypes.c_size_t(FENCE_BYTES), _NO_ACCESS):
            raise MemoryError("no room for another mapping")
    return Allocation(start, size_bytes, True, start + rounded, mapping.close)


_libc = ctypes.CDLL(None)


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
