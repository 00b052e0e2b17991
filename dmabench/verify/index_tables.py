"""A pattern's index lists in memory, where a path reads them, and the check that they stay so."""

from contextlib import ExitStack, suppress
from ctypes import sizeof
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dmabench.arithmetic import ceil_div
from dmabench.backends.allocation import Allocation, host_bytes
from dmabench.backends.device import Device
from dmabench.backends.host import FENCE_BYTES
from dmabench.errors import Skip
from dmabench.patterns.model import Pattern, sides
from dmabench.results import Finding
from dmabench.units import counted
from dmabench.verify.buffers import Buffer
from dmabench.verify.checker import Checker
from dmabench.verify.structs import ErrorCount, TableCheck

INDEX_BYTES = 8
_GUARD_WORDS = 32
_GUARD_WORD = -0x0123_4567_89AB  # neither a valid index, nor what a stray write is likely to hold
_HOST_ITEM_WORDS = 8192
_SIDE_NAMES = {"dst": "destination", "src": "source"}


@dataclass(frozen=True)
class IndexTable:
    """One side's index list as 64-bit integers, twice over. On `cpu` the two are one.

    Each ends at unmapped memory where it can, so it is aligned to only 8 bytes. On a GPU the
    host's is pageable.
    """

    on_host: Buffer
    on_device: Buffer

    def host_array(self) -> NDArray[np.int64]:
        return host_bytes(self.on_host.address, self.on_host.size_bytes).view(np.int64)

    def device_array(self) -> Any:
        """None where the backend has no array library."""
        flat = self.on_device.array()
        return None if flat is None else flat.view(np.int64)


class IndexTables:
    """The tables of one pattern. `owner` releases them."""

    def __init__(self, checker: Checker, pattern: Pattern, owner: ExitStack) -> None:
        self._copies: list[_Copy] = []
        tables = {}
        for key, side in sides(pattern).items():
            if side.indices is not None:
                memories = ("pageable", "device") if checker.gpu else ("device",)
                copies = [_Copy(checker, key, side.indices.array, one, owner) for one in memories]
                tables[key] = IndexTable(copies[0].buffer, copies[-1].buffer)
                self._copies += copies
        self.dst, self.src = tables.get("dst"), tables.get("src")

    def restore(self) -> None:
        """Undoes any change that has been found."""
        for copy in self._copies:
            if copy.has_changed:
                copy.write()

    def findings(self) -> list[Finding]:
        return [found for copy in self._copies if (found := copy.finding())]


class _Copy:
    """One list in one memory, with guard words beside it, and an original that no path is given."""

    def __init__(
        self, checker: Checker, key: str, indices: NDArray[np.int64], memory: str, owner: ExitStack
    ) -> None:
        device = checker.stream.device
        self._site = site = checker.site(device.is_on_host(memory))
        self._name = f"the {_SIDE_NAMES[key]}'s index list"
        if checker.gpu:
            self._name += " on the host" if site.on_host else " on the device"
        guard = np.full(_GUARD_WORDS, _GUARD_WORD, np.int64)
        self._words = np.concatenate([guard, indices])
        if not (allocation := _fenced(device, self._words.nbytes, memory)):
            self._words = np.concatenate([self._words, guard])
            allocation = site.allocate(self._words.nbytes)
        owner.enter_context(allocation)
        lead_bytes = allocation.size_bytes - self._words.nbytes + guard.nbytes
        self.buffer = Buffer(device, allocation, indices.nbytes, memory, lead_bytes)
        self._check = TableCheck(
            table=self.buffer.address - guard.nbytes,
            original=site.address_of(self._words, owner),
            words=len(self._words),
            item_words=_HOST_ITEM_WORDS if site.on_host else 1,
            changed=owner.enter_context(site.allocate(sizeof(ErrorCount))).address,
        )
        self.write()

    def write(self) -> None:
        self._site.write(self._check.table, self._words.tobytes())
        self.has_changed = False

    def finding(self) -> Finding | None:
        site, check = self._site, self._check
        site.zero(check.changed, sizeof(ErrorCount))
        site.run("compare_table", check, ceil_div(check.words, check.item_words))
        errors = ErrorCount.from_buffer_copy(site.read(check.changed, sizeof(ErrorCount)))
        if not errors.count:
            return None
        self.has_changed, place = True, errors.first - _GUARD_WORDS
        held = site.read(self.buffer.address + place * INDEX_BYTES, INDEX_BYTES)
        expected, actual = int(self._words[errors.first]), int(np.frombuffer(held, np.int64)[0])
        message = f"{counted(errors.count, 'word')} changed in or beside {self._name}; "
        if 0 <= place * INDEX_BYTES < self.buffer.size_bytes:
            message += f"entry {place} was {expected}, and is now {actual}"
        else:
            message += f"the first lies outside it, where entry {place} would be"
        return Finding("indices-modified", message, "memory", expected=expected, actual=actual)


def _fenced(device: Device, size_bytes: int, memory: str) -> Allocation | None:
    with suppress(Skip, RuntimeError), device.current():
        return device.allocate_fenced(size_bytes, memory, FENCE_BYTES)
    return None
