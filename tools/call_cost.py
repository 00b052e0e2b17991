"""What dmabench.copy costs the host beside PyTorch's copy_, and what copy_many saves."""

import random
import statistics
import time
from collections.abc import Callable
from itertools import product

import torch

import dmabench
from dmabench.backends.kernel_cache import cache_folder


def microseconds(call: Callable[[], object], repeats: int, wait: bool = False) -> float:
    """Few enough calls that the driver's queue never fills; with `wait`, until they are done."""
    samples = []
    for _ in range(101):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(repeats):
            call()
        if wait:
            torch.cuda.synchronize()
        samples.append((time.perf_counter() - start) / repeats * 1e6)
    return statistics.median(samples)


def seconds_until_done(copy: Callable[..., object], length: int, axes: tuple[int, ...]) -> float:
    """One verified copy of [2, length, 8, 64] halves, with its axes permuted."""
    src = torch.rand(2, length, 8, 64, dtype=torch.float16, device="cuda").permute(axes)
    dst = torch.full(src.shape, -1, dtype=src.dtype, device="cuda")
    torch.cuda.synchronize()
    start = time.perf_counter()
    copy(dst, src)
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    assert torch.equal(dst, src)
    return seconds


def new_shapes() -> None:
    """Run it twice: the second time, the kernels are in the disk cache."""
    kernels_before = set(cache_folder().glob("*"))
    print(f"{'the first call':32} {seconds_until_done(dmabench.copy, 50, (0, 2, 1, 3)):7.2f} s")
    lengths = random.Random(1).sample(range(64, 2048), 200)
    for layout, axes in {"rows": (0, 2, 1, 3), "transposes": (0, 2, 3, 1)}.items():
        copies = {"Tensor.copy_": torch.Tensor.copy_, "dmabench.copy": dmabench.copy}
        for name, copy in copies.items():
            samples = [seconds_until_done(copy, length, axes) * 1e6 for length in lengths]
            median, worst = statistics.median(samples), max(samples)
            print(f"{f'new {layout}, {name}':32} {median:7.2f} us until done; at worst {worst:.0f}")
    print(f"{len(set(cache_folder().glob('*')) - kernels_before)} kernels were compiled")


def small_copy() -> None:
    import cupy  # only now, since importing it is a part of dmabench's first call

    src = torch.rand(12, 12, 12, dtype=torch.float64, device="cuda")[2:10, 2:10, 2:10]
    dst = torch.empty(src.shape, dtype=src.dtype, device="cuda")
    dmabench.copy(dst, src)
    assert torch.equal(dst, src)
    cupy_dst, cupy_src = cupy.from_dlpack(dst), cupy.from_dlpack(src)
    calls = {
        "Tensor.copy_": lambda: dst.copy_(src),
        "dmabench.copy, tensors": lambda: dmabench.copy(dst, src),
        "cupy.copyto": lambda: cupy.copyto(cupy_dst, cupy_src),
        "dmabench.copy, CuPy arrays": lambda: dmabench.copy(cupy_dst, cupy_src),
    }
    for name, call in calls.items():
        print(f"{name:32} {microseconds(call, 200):7.2f} us")


def halo() -> None:
    grid = torch.rand(260, 260, 260, dtype=torch.float64, device="cuda")
    layers = (slice(2, 4), slice(2, -2), slice(-4, -2))
    pieces = [grid[where] for where in product(layers, repeat=3) if where != (layers[1],) * 3]
    pairs = [
        (torch.zeros(piece.shape, dtype=piece.dtype, device="cuda"), piece) for piece in pieces
    ]
    dmabench.copy_many(pairs)
    assert all(torch.equal(dst, src) for dst, src in pairs)
    calls = {
        "26 Tensor.copy_": lambda: [dst.copy_(src) for dst, src in pairs],
        "26 dmabench.copy": lambda: [dmabench.copy(dst, src) for dst, src in pairs],
        "1 dmabench.copy_many": lambda: dmabench.copy_many(pairs),
    }
    for name, call in calls.items():
        print(f"{name:32} {microseconds(call, 1, wait=True):7.2f} us, until done")


def blocks_from_the_host() -> None:
    """One `copy_many` of 2,048 pinned blocks of 32 KiB, at new places or at those of the last."""
    host = torch.randint(256, (16384, 32 << 10), dtype=torch.uint8).pin_memory()
    pool = torch.empty_like(host, device="cuda")
    host_blocks, blocks = host.unbind(), pool.unbind()
    samples: dict[str, list[float]] = {"new": [], "the same": []}
    for _ in range(7):
        to, from_ = (torch.randperm(len(host))[:2048].tolist() for _ in range(2))
        pairs = [(blocks[i], host_blocks[j]) for i, j in zip(to, from_, strict=True)]
        for own in samples.values():
            pool.zero_()
            torch.cuda.synchronize()
            start = time.perf_counter()
            dmabench.copy_many(pairs)
            torch.cuda.synchronize()
            own.append((time.perf_counter() - start) * 1e3)
            assert torch.equal(pool[to].cpu(), host[from_])
    for places, own in samples.items():
        print(f"{f'2,048 pinned pairs, {places}':32} {statistics.median(own):7.2f} ms, until done")


if __name__ == "__main__":
    print(torch.cuda.get_device_name())
    new_shapes()
    small_copy()
    halo()
    blocks_from_the_host()
