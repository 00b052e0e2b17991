"""A pattern's index lists in memory, where a path reads them."""

from dataclasses import dataclass

from dmabench.verify.buffers import Buffer


@dataclass(frozen=True)
class IndexTable:
    """One side's index list as 64-bit integers, twice over. On `cpu` the two may be one."""

    on_host: Buffer
    on_device: Buffer
