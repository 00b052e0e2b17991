"""How much a 512 MiB upload or download slows PyTorch's matrix products, and they slow it."""

import statistics
from collections.abc import Callable
from functools import partial

import torch

import dmabench

Work = Callable[[], object]
HEAD_START_CYCLES = 40_000  # about 20 us; in a dead heat, chance would decide who gets the SMs


def milliseconds(*works: Work) -> list[float]:
    """The median time of each, on streams of their own. Each starts just after the one before."""
    streams = [torch.cuda.Stream() for _ in works]
    samples = []
    for _ in range(11):
        start, *ends = (torch.cuda.Event(enable_timing=True) for _ in range(len(works) + 1))
        torch.cuda._sleep(2_000_000)  # cycles, during which all the work is queued
        start.record()
        for turn, (work, stream, end) in enumerate(zip(works, streams, ends, strict=True)):
            with torch.cuda.stream(stream):
                start.wait()
                torch.cuda._sleep(turn * HEAD_START_CYCLES)
                work()
                end.record()
        torch.cuda.synchronize()
        samples.append([start.elapsed_time(end) for end in ends])
    return [statistics.median(own) for own in zip(*samples, strict=True)]


def main() -> None:
    a, b, product = (torch.randn(8192, 8192, dtype=torch.bfloat16, device="cuda") for _ in range(3))
    on_host = torch.empty(512 << 20, dtype=torch.uint8, pin_memory=True)
    on_device = torch.empty_like(on_host, device="cuda")

    def six_products() -> None:
        for _ in range(6):
            torch.mm(a, b, out=product)

    (alone,) = milliseconds(six_products)
    print(f"{torch.cuda.get_device_name()}: six products take {alone:.2f} ms alone")
    ways = {"upload": (on_device, on_host), "download": (on_host, on_device)}
    copiers = {"driver": partial(torch.Tensor.copy_, non_blocking=True), "fused": dmabench.copy}
    for way, (dst, src) in ways.items():
        for name, copy in copiers.items():
            move = partial(copy, dst, src)
            for order in ("first", "second"):
                src.copy_(torch.randint(256, src.shape, dtype=src.dtype, device="cuda"))
                if order == "first":
                    transfer, products = milliseconds(move, six_products)
                else:
                    products, transfer = milliseconds(six_products, move)
                assert torch.equal(dst.cuda(), src.cuda())
                print(
                    f"{way:8} by {name:6}, started {order:6}: {transfer:5.2f} ms; "
                    f"the products take {products / alone:.2f} times as long"
                )


if __name__ == "__main__":
    main()
