"""Compiles each source file for an architecture, in a process that has AMD's own hipRTC."""

import sys
from pathlib import Path

from dmabench.backends.hip import compile_for

architecture, *files = sys.argv[1:]
for file in map(Path, files):
    file.with_suffix(f".{architecture}").write_bytes(compile_for(file.read_text(), architecture))
