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

# The longer a threshold takes to check, the more rarely it is drawn.
_THRESHOLD_WEIGHTS = {"rows": 12, "planes": 12, "tall": 2, "wide": 3, "elements": 1}
_STAGING_MIB_WEIGHTS = {1: 12, 2: 8, 4: 8, 8: 6, 16: 6, 32: 3, 64: 2, 128: 1, 256: 1}


def random_limit(seed: int, number: int) -> Pattern:
    rng = Random(f"limits/{seed}/{number}")
    style = _staged if rng.random() < 0.3 else _counted
    return style(f"fuzz-limits-{seed}-{number}", rng, rng.choice(WIDTHS * 2 + ODD_WIDTHS))


def _counted(name: str, rng: Random, size: int) -> Pattern:
    (threshold,) = rng.choices(list(_THRESHOLD_WEIGHTS), list(_THRESHOLD_WEIGHTS.values()))
    layout, least = rng.choice(list(SHAPES[threshold].items()))
    shape = list(least)
    shape[shape.index(max(shape))] += rng.randrange(max(shape) // 50)
    if threshold in ("rows", "planes"):
        shape[-1] += rng.randrange(4)
    lead = rng.choice((0, size * rng.randrange(8), rng.randrange(64)))
    return laid_out(name, layout, rng.choice(ROLES), shape, size, lead)


def _staged(name: str, rng: Random, size: int) -> Pattern:
    (mib,) = rng.choices(list(_STAGING_MIB_WEIGHTS), list(_STAGING_MIB_WEIGHTS.values()))
    direction = rng.choice((*DIRECTIONS, *DIRECTIONS, "fill"))
    memory, layout = rng.choice(HOST_MEMORIES), rng.choice(STAGED_LAYOUTS)
    return staged(name, direction, memory, layout, (mib << 20) + rng.randrange(1 << 16), size)
