"""lists-1/ has the first file with index lists and one buffer. Never edit it, or these numbers."""

import zlib
from pathlib import Path

import dmabench
from dmabench.patterns.model import Side

SWAP, GHOSTS, EXTREME, LONG = dmabench.load(Path(__file__).with_name("lists-1") / "patterns.toml")


def test_written_lists_and_one_buffer():
    assert SWAP.src == Side((16384, 8388608, 1), indices=[7, 2, -1, 90])
    assert (GHOSTS.src, GHOSTS.dst) == (Side((528,), 512, buffer="dst"), Side((528,)))


def test_a_seed_stands_for_the_same_indices_in_every_release():
    assert list(SWAP.dst.indices) == [194, 435, 293, 80]
    assert list(EXTREME.dst.indices) == [3, 1, 4, 2, 0]
    assert EXTREME.src.indices[:3] == [210525018140219, 744334621480840, 864664247820164]
    assert zlib.crc32(LONG.dst.indices.array.astype("<i8")) == 2709455381
