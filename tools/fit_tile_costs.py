"""Times many tile shapes on a GPU, and prints the TileWeights for plan/tuning.py.

These times are not verified, so they only steer the planner; published figures come from `bench`.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, replace
from functools import partial
from itertools import pairwise
from multiprocessing import Pool

import numpy as np
from permutations import permutation

from dmabench import Pattern
from dmabench.backends.cuda import CudaDevice
from dmabench.fused.launcher import launch_of
from dmabench.patterns.catalogue import workloads
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import KernelPlan
from dmabench.plan.device.tile_costs import cost_terms, likeliest_shapes, shortlist
from dmabench.plan.device.tile_lattice import lattice_of
from dmabench.plan.device.tiles import plan_tiles
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200, TileWeights

TUNING = H200  # the fit starts from this one
WEIGHTS = asdict(TUNING.tile_weights)
SEED = 100  # not one that the published permutations use
BUFFER_BYTES = 1 << 30
TIMED_SHAPES = 45
WORKLOAD_IMPORTANCE = 8
WORST_COUNTED = 1.3  # or one disturbed timing would steer the whole fit

Group = tuple[
    float, np.ndarray, np.ndarray
]  # a pattern's importance, cost terms and relative times


def patterns() -> dict[Pattern, float]:
    """The patterns to fit on, and their importance: ragged, round and narrow permutations."""
    ragged = [permutation(SEED, number) for number in range(420)]
    even = [permutation(SEED, number, 16) for number in range(420, 480)]
    narrow = [
        one for number in range(480, 1200) if (one := permutation(SEED, number)).itemsize <= 2
    ]
    return dict.fromkeys(workloads(), WORKLOAD_IMPORTANCE) | dict.fromkeys(
        ragged + even + narrow, 1
    )


def favourites(terms: list[dict[str, float]], count: int) -> list[int]:
    """The indices of the cheapest shapes, by today's weights and by random variations of them."""
    weights = np.array([WEIGHTS[name] for name in terms[0]]) + 0.005
    scatter = np.linspace(0, 1.5, 900)[:, None]
    rivals = weights * np.exp(
        scatter * np.random.default_rng(SEED).normal(size=(900, len(weights)))
    )
    costs = rivals @ np.array([[*one.values()] for one in terms]).T
    return list(dict.fromkeys(np.argsort(costs)[:, :3].ravel()))[:count]


def candidates(pattern: Pattern) -> dict[tuple[float, ...], KernelPlan]:
    """The launches to time, by their cost terms. Each shape comes with and without bulk stores."""
    transfer = transfer_of(pattern)
    if plan_kernel(transfer, TUNING).family != "tiles":
        return {}
    shapes = likeliest_shapes(lattice_of(transfer, TUNING))
    first = [
        shapes[k] for k in favourites([cost_terms(shape) for shape in shapes], 2 * TIMED_SHAPES)
    ]
    listed = shortlist(first + shapes, len(first))
    tiles = [[*listed][k] for k in favourites([*listed.values()], TIMED_SHAPES)]
    tiles += [replace(tile, in_bulk=not tile.in_bulk) for tile in tiles]
    return {
        tuple(listed[tile][name] for name in WEIGHTS): plan_tiles(transfer, tile)
        for tile in tiles
        if tile in listed
    }


class Timer:
    """Times launches on two scratch buffers."""

    def __init__(self) -> None:
        self.device = CudaDevice()
        self.stream = self.device.new_stream()
        self.buffers = [self.device.allocate(BUFFER_BYTES) for _ in range(2)]

    def seconds(self, plans: Sequence[KernelPlan]) -> list[float]:
        """Launches queue up behind one another, which hides their cost."""
        launches = [launch_of(plan, self.device) for plan in plans]
        queue = launches[:1] + launches * 2  # the first is to warm up
        with ExitStack() as owner:
            events = [owner.enter_context(self.device.new_event(for_timing=True)) for _ in queue]
            for launch, event in zip(queue, events, strict=True):
                launch.on_buffers(*(buffer.address for buffer in self.buffers), self.stream.handle)
                self.stream.record(event)
            self.stream.synchronize()
            times = [end.seconds_since(start) for start, end in pairwise(events)]
        return [min(times[k :: len(plans)]) for k in range(len(plans))]


def least_squares(groups: list[Group]) -> np.ndarray:
    """Non-negative weights that fit the times within each pattern, its fast shapes most closely."""
    rows, targets = [], []
    for importance, terms, times in groups:
        care = importance * times**-10 / (times**-10).sum() ** 0.5
        rows.append((terms - np.average(terms, 0, care)) * care[:, None] ** 0.5)
        targets.append((times - np.average(times, 0, care)) * care**0.5)
    matrix, target = np.vstack(rows), np.concatenate(targets)
    while (weights := np.linalg.lstsq(matrix, target)[0].round(3)).min() < 0:
        matrix[:, weights.argmin()] = 0
    return np.abs(weights)


def regret(groups: list[Group], weights: np.ndarray) -> float:
    """The time lost by the shapes that these weights choose, or nearly. Big losses count most."""
    total = 0.0
    for importance, terms, times in groups:
        costs = terms @ weights
        odds = np.exp((costs.min() - costs) / (0.003 * weights.sum()))
        total += importance * (odds @ times.clip(max=WORST_COUNTED) ** 6 / odds.sum() - 1)
    return total


def fit(groups: list[Group], weights: np.ndarray) -> np.ndarray:
    """Improves one weight at a time, from the better of two starts."""
    loss = partial(regret, groups)
    weights = min(weights, least_squares(groups), key=loss)
    for unit in [*np.eye(len(weights))] * 3:
        steps = max(unit @ weights, 0.02) * np.array([0, -0.5, -0.2, 0.25, 1])
        weights = min(((weights + step * unit).clip(0).round(3) for step in steps), key=loss)
    return weights


def measure() -> list[Group]:
    importance, groups = patterns(), []
    with Pool() as pool:
        found, timer = pool.imap(candidates, importance), Timer()
        for pattern, plans in zip(importance, found, strict=True):
            if plans:
                times = np.array(timer.seconds([*plans.values()]))
                groups.append((importance[pattern], np.array([*plans]), times / times.min()))
    return groups


if __name__ == "__main__":
    fitted = fit(measure(), np.array([*WEIGHTS.values()]))
    print(TileWeights(**dict(zip(WEIGHTS, fitted.tolist(), strict=True))))
