"""Array libraries behind one interface, so that each test runs on all that are present."""

import numpy as np
import pytest
from support import require_backend

NAMES = ("numpy", "torch", "cupy", "torch-cuda")


class Library:
    def __init__(self, name):
        self.name, self.is_torch = name, name.startswith("torch")
        if name in ("cupy", "torch-cuda"):
            require_backend("cuda")
        self.module = pytest.importorskip(name.removesuffix("-cuda"))

    def own(self, array):
        if self.is_torch:
            return self.module.tensor(array, device="cuda" if "cuda" in self.name else "cpu")
        return self.module.array(array)

    def host(self, array):
        if self.is_torch:
            return array.cpu().numpy()
        return array.get() if self.name == "cupy" else array

    def permuted(self, array, order):
        return array.permute(tuple(order)) if self.is_torch else array.transpose(order)


def noise(shape, dtype, seed=0):
    dtype = np.dtype(dtype)
    content = np.random.default_rng(seed).bytes(int(np.prod(shape)) * dtype.itemsize)
    return np.frombuffer(content, dtype).reshape(shape).copy()
