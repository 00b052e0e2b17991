"""Prints samples of what one small dmabench.copy costs the host. It is run as a script."""

import importlib
import sys
import time

import numpy as np

_SAMPLES = 41
CALLS_PER_SAMPLE = 200  # too few to fill a driver's queue


def samples_on(backend: str) -> list[float]:
    import dmabench

    library = importlib.import_module("cupy" if backend == "cuda" else "numpy")
    box = (slice(2, 10),) * 3
    values = np.random.default_rng(0).random((12, 12, 12))
    src, dst = library.asarray(values)[box], library.zeros((8, 8, 8))

    def sample() -> float:
        dst[...] = -1
        start = time.perf_counter()
        for _ in range(CALLS_PER_SAMPLE):
            dmabench.copy(dst, src)
        seconds = time.perf_counter() - start
        if dst.tolist() != values[box].tolist():
            sys.exit("dmabench.copy gave wrong data")
        return seconds / CALLS_PER_SAMPLE

    sample()  # plans, and compiles
    return [sample() for _ in range(_SAMPLES)]


if __name__ == "__main__":
    print(*samples_on(sys.argv[1]))
