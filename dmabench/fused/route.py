"""Runs the legs of a fused transfer in turn. plan/legs.py chooses them."""

from collections.abc import Callable, Sequence
from functools import partial

from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import NO_LISTS, Launcher, ListAddresses, Move, launcher_for
from dmabench.fused.scratch import scratch
from dmabench.plan.legs import Leg, Request, legs_of, payload_bytes_of, transfer_for
from dmabench.plan.tuning import Tuning

# Gives the move that reads the index lists at those addresses.
IndexedMove = Callable[[ListAddresses], Move]


def indexed_move(request: Request, device: GpuDevice | None, tuning: Tuning) -> IndexedMove:
    """The timed build of a request with index lists, which may be others in each call."""
    launchers = launchers_of(request, device, tuning)
    if len(launchers) == 1:
        return launchers[0].timed  # the same, in less time for each call
    return partial(timed_move, launchers, device)


def launchers_of(request: Request, device: GpuDevice | None, tuning: Tuning) -> list[Launcher]:
    legs = legs_of(request, has_gpu=device is not None)
    return [launcher_for(leg, transfer_for(leg.request), device, tuning) for leg in legs]


def timed_move(
    launchers: Sequence[Launcher], device: GpuDevice | None, lists: ListAddresses = NO_LISTS
) -> Move:
    return joined([(launcher.leg, launcher.timed(lists)) for launcher in launchers], device)


def joined(moves: Sequence[tuple[Leg, Move]], device: GpuDevice | None) -> Move:
    """The function that runs a request's legs, with the driver's copy between two."""
    if len(moves) < 2:
        return moves[0][1] if moves else do_nothing
    assert device
    (first, pack), (_, unpack) = moves
    size_bytes = payload_bytes_of(first.request)
    is_upload, copy = first.on_host, device.driver.copy

    def move(dst: int, src: int, stream: int) -> None:
        with (
            scratch(size_bytes, None, 0) as on_host,
            scratch(size_bytes, device, stream) as on_device,
        ):
            if is_upload:
                pack(on_host, src, stream)
                copy(on_device, on_host, size_bytes, stream)
                unpack(dst, on_device, stream)
            else:
                pack(on_device, src, stream)
                copy(on_host, on_device, size_bytes, stream)
                device.borrow_stream(stream).synchronize()
                unpack(dst, on_host, stream)

    return move


def do_nothing(dst: int, src: int, stream: int) -> None:
    """The move of an empty request."""
