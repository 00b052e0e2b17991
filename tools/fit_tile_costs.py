"""Times many tile shapes on a GPU, and prints the weights for plan/device/tile_costs.py.

These times are not verified, so they only steer the planner; published figures come from `bench`.
"""

import json
from collections.abc import Sequence
from functools import partial
from multiprocessing import Pool
from random import Random

import cupy
import numpy as np
from permutations import permutation

from dmabench import Pattern
from dmabench.backends.cuda import CudaBackend
from dmabench.patterns.catalogue import workloads
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import KernelPlan
from dmabench.plan.device.tile_costs import WEIGHTS, likeliest_shapes, shortlist
from dmabench.plan.device.tile_shapes import lattice_of
from dmabench.plan.device.tiles import plan_tiles
from dmabench.plan.transfer import transfer_of

SEED = 100  # not the one that the published permutations use
BUFFER_BYTES = 1 << 30
ROUNDS = (30, 12, 12)  # each times that many of the likeliest shapes, by the weights so far
WORKLOAD_IMPORTANCE = 5

Group = tuple[float, np.ndarray, np.ndarray]  # a pattern's importance, burdens and relative times


def patterns() -> dict[Pattern, float]:
    """With their importance. Any lengths, and round ones, as most real arrays have."""
    ragged = [permutation(SEED, number) for number in range(300)]
    even = [permutation(SEED, number, 16) for number in range(300, 380)]
    return dict.fromkeys(workloads(), WORKLOAD_IMPORTANCE) | dict.fromkeys(ragged + even, 1)


def candidates(
    weights: dict[str, float], count: int, pattern: Pattern
) -> dict[tuple[float, ...], KernelPlan]:
    """By their burdens: the likeliest, and a few others."""
    WEIGHTS.update(weights)
    transfer = transfer_of(pattern)
    if plan_kernel(transfer).family != "tiles":
        return {}
    shapes = likeliest_shapes(lattice_of(transfer))
    others = Random(SEED).sample(shapes[:100], min(len(shapes), count // 2))
    listed = shortlist(shapes, count) | shortlist(others, count)
    return {
        tuple(amounts[name] for name in weights): plan_tiles(transfer, tile)
        for tile, amounts in listed.items()
    }


class Timer:
    def __init__(self) -> None:
        self.backend = CudaBackend()
        self.backend.adopt_thread()
        self.buffers = [self.backend.allocate(BUFFER_BYTES) for _ in range(2)]

    def seconds(self, plans: Sequence[KernelPlan]) -> list[float]:
        """Launches queue up behind one another, which hides their cost."""
        launches = [self.backend.launch_plan(plan) for plan in plans]
        events = [cupy.cuda.Event() for _ in range(2 * len(plans))]
        for launch, event in zip(launches * 2, events, strict=True):
            launch.on_buffers(*(buffer.address for buffer in self.buffers), self.backend.stream)
            event.record()
        self.backend.synchronize()
        times = [np.inf, *map(cupy.cuda.get_elapsed_time, events, events[1:])]
        return [min(times[k :: len(plans)]) / 1e3 for k in range(len(plans))]


def least_squares(groups: list[Group]) -> np.ndarray:
    """Within each pattern, minding its fast shapes most. No weight is negative."""
    rows, targets = [], []
    for importance, amounts, times in groups:
        care = importance * times**-6
        rows.append((amounts - np.average(amounts, 0, care)) * care[:, None] ** 0.5)
        targets.append((times - np.average(times, 0, care)) * care**0.5)
    matrix, target = np.vstack(rows), np.concatenate(targets)
    while (weights := np.linalg.lstsq(matrix, target)[0].round(3)).min() < 0:
        matrix[:, weights.argmin()] = 0
    return np.abs(weights)


def regret(groups: list[Group], weights: np.ndarray) -> float:
    """What the shapes that these weights favour lose against the best. Near ties count too."""
    total = 0.0
    for importance, amounts, times in groups:
        costs = amounts @ weights
        odds = np.exp((costs.min() - costs) / (0.003 * weights.sum()))
        total += importance * (odds @ times**3 / odds.sum() - 1)
    return total


def fit(groups: list[Group], weights: np.ndarray) -> np.ndarray:
    """Improves one weight at a time, from the better of two starts."""
    loss = partial(regret, groups)
    weights = min(weights, least_squares(groups), key=loss)
    for unit in [*np.eye(len(weights))] * 2:
        steps = max(unit @ weights, 0.02) * np.array([0, -0.5, -0.2, 0.25, 1])
        weights = min(((weights + step * unit).clip(0).round(3) for step in steps), key=loss)
    return weights


def main() -> dict[str, float]:
    weights, importance = dict(WEIGHTS), patterns()
    timed: dict[Pattern, dict[tuple[float, ...], float]] = {pattern: {} for pattern in importance}
    with Pool() as pool:
        timer = Timer()
        for count in ROUNDS:
            found = pool.imap(partial(candidates, weights, count), timed)
            for known, plans in zip(timed.values(), found, strict=True):
                new = [amounts for amounts in plans if amounts not in known]
                known.update(zip(new, timer.seconds([plans[key] for key in new]), strict=True))
            groups = [
                (importance[pattern], np.array([*known]), np.array(times) / min(times))
                for pattern, known in timed.items()
                if (times := [*known.values()])
            ]
            fitted = fit(groups, np.array([*weights.values()]))
            weights = dict(zip(weights, fitted.tolist(), strict=True))
    return weights


if __name__ == "__main__":
    print(json.dumps(main(), indent=4))
