"""Kernel source, and compiled kernels kept on disk."""

import hashlib
import os
import posixpath
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache
from importlib import resources
from pathlib import Path

from dmabench.storage import write_atomically

_DIGEST_BYTES = hashlib.sha256().digest_size


def kernel_source(name: str, defines: Mapping[str, int | str]) -> str:
    """One text with no #include, which not every run-time compiler can follow."""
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
    """A damaged entry is compiled again, and a folder that cannot be written only costs time."""
    entry = cache_folder() / hashlib.sha256(f"{compiler}\n{source}".encode()).hexdigest()
    with suppress(OSError):
        content = entry.read_bytes()
        if hashlib.sha256(content[_DIGEST_BYTES:]).digest() == content[:_DIGEST_BYTES]:
            return content[_DIGEST_BYTES:]
    binary = compile_source(source)
    with suppress(OSError):
        write_atomically(entry, hashlib.sha256(binary).digest() + binary)
    return binary
