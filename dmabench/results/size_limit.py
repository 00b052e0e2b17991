"""Reads a stored file whole, unless it is larger than any run could have made it."""

import os
from pathlib import Path

from dmabench.errors import InputError
from dmabench.units import size_text

MAX_FILE_BYTES = 512 << 20
_BLOCK_BYTES = 1 << 20


class TooLargeError(InputError):
    """A file past the size limit. It is a mistake in the command, not a rank that failed."""


def read_limited(file: Path) -> bytearray:
    """The file's bytes. A pipe or a device has no size, so it is counted as it is read."""
    content = bytearray()
    with file.open("rb", buffering=0) as stream:
        size_bytes = os.fstat(stream.fileno()).st_size
        while size_bytes <= MAX_FILE_BYTES:
            if not (block := stream.read(_BLOCK_BYTES)):
                return content
            content += block
            size_bytes = len(content)
    del content  # or whoever keeps the error keeps these bytes too
    raise TooLargeError(f"{file}: is past the limit of {size_text(MAX_FILE_BYTES)} for results")
