"""Kernel source, and compiled kernels kept on disk."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Executor, Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path
from typing import NamedTuple

from dmabench.storage import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


class Kernel(NamedTuple):
    """One kernel that can be compiled: a file under kernels/, and the macros defined for it."""

    file: str
    defines: tuple[tuple[str, int | str], ...] = ()

    def source(self) -> str:
        return kernel_source(self.file, dict(self.defines))


@dataclass(frozen=True)
class Compiler:
    """A run-time compiler for one architecture."""

    name: str  # its version and target: all that a binary depends on besides its source
    compile: Callable[[str], bytes]

    def binary(self, kernel: Kernel) -> bytes:
        return cached_binary(kernel.source(), self.name, self.compile)


class KernelCache:
    """The kernels that a device has loaded. Each is compiled, or read from disk, at first use."""

    def __init__(self, compiler: Compiler, load: Callable[[bytes], int]) -> None:
        self.compiler, self._load = compiler, load
        self._functions: dict[Kernel, int] = {}
        self._background: dict[Kernel, Future[bytes]] = {}

    def function(self, kernel: Kernel) -> int:
        function = self._functions.get(kernel)
        if function is None:
            started = self._background.get(kernel)
            # A background process that was killed must not fail the case that needs its kernel.
            if started and not started.exception():
                binary = started.result()
            else:
                binary = self.compiler.binary(kernel)
            function = self._functions[kernel] = self._load(binary)
        return function

    def compile_in(self, executor: Executor, kernel: Kernel) -> None:
        """Starts to compile a kernel that will be used later. Any error is raised at that use."""
        self._background[kernel] = executor.submit(self.compiler.binary, kernel)


def kernel_source(name: str, defines: Mapping[str, int | str]) -> str:
    """A kernel's source with its includes expanded, as not every run-time compiler can."""
    return "".join(f"#define {key} {value}\n" for key, value in defines.items()) + _flattened(name)


@cache
def _flattened(name: str) -> str:
    def expand(name: str, seen: set[str]) -> str:
        if name in seen:
            return ""
        seen.add(name)
        text = resources.files("dmabench.kernels").joinpath(name).read_text()
        return re.sub(
            r'^#include "(.+)"$',
            lambda match: expand(posixpath.normpath(f"{name}/../{match[1]}"), seen),
            text.replace("#pragma once\n", ""),
            flags=re.MULTILINE,
        )

    return expand(name, set())


def cache_folder() -> Path:
    if chosen := os.environ.get("DMABENCH_CACHE"):
        return Path(chosen)
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "dmabench"


def cached_binary(source: str, compiler: str, compile_source: Callable[[str], bytes]) -> bytes:
    """The compiled source, from the disk cache if it is there.

    A damaged entry is compiled again, and a folder that cannot be written only costs time.
    """
    entry = cache_folder() / hashlib.sha256(f"{compiler}\n{source}".encode()).hexdigest()
    with suppress(OSError):
        content = entry.read_bytes()
        if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
            return content[_DIGEST_BYTES:]
    binary = compile_source(source)
    with suppress(OSError):
        write_atomically(entry, hashlib.sha256(binary).digest() + binary)
    return binary
