"""Keeps a thread on the cores near its GPU.

Linux takes a thread's new pages from the node that it runs on, so its pinned memory lies there too.
The thread keeps within the cores that the process was given, and a memory policy is left alone:
what taskset, numactl or a launcher has asked for still holds.
"""

import os
import threading
from contextlib import suppress
from functools import cache

from dmabench.diagnostics.gauges import pci_folder, sysfs_root
from dmabench.errors import InputError

_VARIABLE, _OFF = "DMABENCH_NUMA", "off"
_thread = threading.local()


def node_of(bus_id: str) -> int | None:
    with suppress(OSError, ValueError):
        if (node := int((pci_folder(bus_id, sysfs_root()) / "numa_node").read_text())) >= 0:
            return node
    return None


def asked_node() -> int | str | None:
    """What the user says: a node's number, `off`, or nothing. Raises InputError for a bad value."""
    text = os.environ.get(_VARIABLE, "").strip().lower()
    if text in ("", _OFF):
        return text or None
    if not text.isdecimal():
        raise InputError(f"{_VARIABLE}={text}: must be the number of a NUMA node, or {_OFF}")
    if not _usable_cores(int(text)):
        raise InputError(f"{_VARIABLE}={text}: this process may use no core of such a node")
    return int(text)


def move_near(bus_id: str | None) -> str:
    """Places the calling thread for work on that GPU, and says where it is."""
    cores, placement = _place_for(bus_id)
    if cores != getattr(_thread, "cores", _given_cores()):  # else an engine's own choice stands
        os.sched_setaffinity(0, cores)
        _thread.cores = cores
    return placement


@cache
def _place_for(bus_id: str | None) -> tuple[frozenset[int], str]:
    asked = asked_node()
    if asked == _OFF:
        return _given_cores(), f"left as it was, since {_VARIABLE} is {_OFF}"
    if isinstance(asked, int):
        return _usable_cores(asked), f"on NUMA node {asked}, as {_VARIABLE} asks"
    if not bus_id or (node := node_of(bus_id)) is None:
        return _given_cores(), "left as it was, since the device's NUMA node is not known"
    if cores := _usable_cores(node):
        return cores, f"on NUMA node {node}, which is the GPU's"
    return _given_cores(), f"far from the GPU: the process may use no core of NUMA node {node}"


@cache
def _given_cores() -> frozenset[int]:
    """Those of the process, before any thread was moved."""
    return frozenset(os.sched_getaffinity(0))


def _usable_cores(node: int) -> frozenset[int]:
    folder = sysfs_root() / f"devices/system/node/node{node}"
    return frozenset(core for core in _given_cores() if (folder / f"cpu{core}").exists())
