"""The command that helps to build an engine."""

from pathlib import Path

import dmabench


def include_dir() -> None:
    """Print the folder of the C headers.

    dmabench.h is for an engine in a shared library, and trace_log.h for one that writes a trace.
    """
    print(Path(dmabench.__file__).with_name("include"))
