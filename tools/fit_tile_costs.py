"""Times many tile shapes on a GPU, and prints the weights for plan/device/tile_costs.py.

These times are not verified, so they only steer the planner; published figures come from `bench`.
"""

import json
import statistics
from random import Random

import cupy
import numpy as np
from permutations import permutation

from dmabench import Pattern
from dmabench.backends.cuda import CudaBackend
from dmabench.patterns.catalogue import workloads
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.tile_costs import WEIGHTS, burdens, conflicts, rough_cost
from dmabench.plan.device.tile_shapes import Tile, lattice_of, tiles_of
from dmabench.plan.device.tiles import plan_tiles
from dmabench.plan.transfer import Transfer, transfer_of

SEED = 100  # not the one that the published permutations use
BUFFER_BYTES = 1 << 30


def patterns() -> list[Pattern]:
    """Any lengths, and round ones, as most real arrays have."""
    ragged = [permutation(SEED, number) for number in range(150)]
    return workloads() + ragged + [permutation(SEED, number, 16) for number in range(150, 230)]


def candidates(transfer: Transfer) -> list[Tile]:
    """The likeliest, with and without overlap, and a few others."""
    lattice = lattice_of(transfer)
    assert lattice
    tiles = sorted(dict.fromkeys(tiles_of(lattice)), key=rough_cost)
    plain = [tile for tile in tiles if not tile.overlap]
    others = Random(SEED).sample(tiles[:150], min(len(tiles), 20))
    return list(dict.fromkeys(tiles[:30] + plain[:12] + others))


def measure() -> list[list[tuple[list[float], float]]]:
    """For each pattern, each candidate's burdens and seconds."""
    backend = CudaBackend()
    backend.adopt_thread()
    dst, src = (cupy.random.randint(0, 256, BUFFER_BYTES, cupy.uint8) for _ in range(2))

    def seconds(transfer: Transfer, tile: Tile) -> float:
        launch = backend.launch_plan(plan_tiles(transfer, tile))

        def run() -> None:
            launch.on_buffers(dst.data.ptr, src.data.ptr, backend.stream)

        return statistics.median(backend.time(run, True).seconds for _ in range(3))

    return [
        [
            ([*burdens(tile).values(), conflicts(tile)], seconds(transfer, tile))
            for tile in candidates(transfer)
        ]
        for transfer in map(transfer_of, patterns())
        if plan_kernel(transfer).family == "tiles"
    ]


def fit(groups: list[list[tuple[list[float], float]]]) -> dict[str, float]:
    """Least squares within each pattern, minding its fast shapes most. No weight is negative."""
    rows, targets = [], []
    for group in groups:
        amounts, times = (np.array(column) for column in zip(*group, strict=True))
        times /= times.min()
        importance = times**-6
        rows.append((amounts - np.average(amounts, 0, importance)) * importance[:, None] ** 0.5)
        targets.append((times - np.average(times, 0, importance)) * importance**0.5)
    matrix, target = np.vstack(rows), np.concatenate(targets)
    while (weights := np.linalg.lstsq(matrix, target)[0].round(3)).min() < 0:
        matrix[:, weights.argmin()] = 0
    return dict(zip(WEIGHTS, np.abs(weights).tolist(), strict=True))


if __name__ == "__main__":
    print(json.dumps(fit(measure()), indent=4))
