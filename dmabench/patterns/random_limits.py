"""Random patterns just past the thresholds of the `limits` set, those of GiB aside."""

from random import Random

from dmabench.patterns.building import ROLES, WIDTHS
from dmabench.patterns.limits import (
    DIRECTIONS,
    ODD_WIDTHS,
    SHAPES,
    STAGED_LAYOUTS,
    laid_out,
    staged,
)
from dmabench.patterns.model import HOST_MEMORIES, Pattern

# The dearer a threshold is to check, the more rarely it is drawn.
_THRESHOLD_WEIGHTS = {"rows": 12, "planes": 12, "tall": 2, "wide": 3, "elements": 1}
_STAGING_MIB_WEIGHTS = {1: 12, 2: 8, 4: 8, 8: 6, 16: 6, 32: 3, 64: 2, 128: 1, 256: 1}


def random_limit(seed: int, number: int) -> Pattern:
    chance = Random(f"limits/{seed}/{number}")
    style = _staged if chance.random() < 0.3 else _counted
    return style(f"fuzz-limits-{seed}-{number}", chance, chance.choice(WIDTHS * 2 + ODD_WIDTHS))


def _counted(name: str, chance: Random, size: int) -> Pattern:
    (threshold,) = chance.choices(list(_THRESHOLD_WEIGHTS), list(_THRESHOLD_WEIGHTS.values()))
    layout, least = chance.choice(list(SHAPES[threshold].items()))
    shape = list(least)
    shape[shape.index(max(shape))] += chance.randrange(max(shape) // 50)
    if threshold in ("rows", "planes"):
        shape[-1] += chance.randrange(4)
    lead = chance.choice((0, size * chance.randrange(8), chance.randrange(64)))
    return laid_out(name, layout, chance.choice(ROLES), shape, size, lead)


def _staged(name: str, chance: Random, size: int) -> Pattern:
    (mib,) = chance.choices(list(_STAGING_MIB_WEIGHTS), list(_STAGING_MIB_WEIGHTS.values()))
    direction = chance.choice((*DIRECTIONS, *DIRECTIONS, "fill"))
    memory, layout = chance.choice(HOST_MEMORIES), chance.choice(STAGED_LAYOUTS)
    return staged(name, direction, memory, layout, (mib << 20) + chance.randrange(1 << 16), size)
