"""Chooses the data of a run. kernels/check/noise.h makes the bytes from that choice."""

import struct
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from dmabench.verify.runs import RUNS, Data, Run

# The bits of a number, and of its mantissa: half, bfloat16, float and double.
_FLOAT_FORMATS = ((16, 10), (16, 7), (32, 23), (64, 52))


def _special_words() -> Iterator[int]:
    """Eight bytes of each value that arithmetic may change, or an engine may treat as a flag."""
    for bits, mantissa_bits in _FLOAT_FORMATS:
        sign, mantissa = 1 << bits - 1, (1 << mantissa_bits) - 1
        infinity, quiet = sign - 1 - mantissa, 1 << mantissa_bits - 1
        # With the mantissa set they are subnormals, and NaNs both quiet and signalling.
        for zero_or_infinity in (0, sign, infinity, sign | infinity):
            for fraction in (0, 1, quiet, mantissa):
                yield sum((zero_or_infinity | fraction) << shift for shift in range(0, 64, bits))


SPECIAL_WORDS = struct.pack("<64Q", *_special_words())


@dataclass(frozen=True)
class Contents:
    """The choices from which one run's source bytes and gap bytes are generated."""

    seed: int
    gap_nibble: int
    special_values: bool = False  # the source is drawn from SPECIAL_WORDS
    has_zero_blocks: bool = False
    value_looks_like_gaps: bool = False  # then noise cannot mark the payload as unwritten


def contents_of(run: Run, key: str, fill_period: bytes) -> Contents:
    """Chooses a run's data; the same `key` gives the same. A copy has no `fill_period`."""
    seed = Random(f"{key}/{run:d}").getrandbits(63)
    if not fill_period:
        setup = RUNS[run]
        return Contents(
            seed,
            setup.gap_nibble,
            special_values=setup.data is Data.SPECIAL_VALUES,
            has_zero_blocks=setup.data is Data.NOISE_AND_ZERO_BLOCKS,
        )
    # Zeros and all-ones are what stray writes usually hold, so no gap may look like them.
    in_value = Counter(byte >> 4 for byte in fill_period)
    gap_nibble = min(range(0xE, 0, -1), key=in_value.__getitem__)
    return Contents(seed, gap_nibble, value_looks_like_gaps=gap_nibble in in_value)
