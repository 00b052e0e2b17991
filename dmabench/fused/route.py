"""Runs the legs of a fused transfer in turn. plan/legs.py chooses them."""

from collections.abc import Callable, Mapping
from functools import partial

from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import NO_LISTS, Launcher, ListAddresses, Move, launcher_for
from dmabench.fused.scratch import scratch
from dmabench.plan.legs import Leg, Request, legs_of, payload_bytes_of, transfer_for
from dmabench.plan.tuning import Tuning

# Gives the move that reads the index lists at those addresses.
IndexedMove = Callable[[ListAddresses], Move]


def fused_move(request: Request, device: GpuDevice | None, tuning: Tuning) -> Move:
    """The function that does a request, in the timed build. With no device, the host does it."""
    return timed_move(launchers_of(request, device, tuning), device)


def indexed_move(request: Request, device: GpuDevice | None, tuning: Tuning) -> IndexedMove:
    """As `fused_move`, for a request with index lists, which may be others in each call."""
    launchers = launchers_of(request, device, tuning)
    if len(launchers) == 1:
        return next(iter(launchers.values())).timed  # the same, in less time for each call
    return partial(timed_move, launchers, device)


def launchers_of(request: Request, device: GpuDevice | None, tuning: Tuning) -> dict[Leg, Launcher]:
    legs = legs_of(request, has_gpu=device is not None)
    return {leg: launcher_for(leg, transfer_for(leg.request), device, tuning) for leg in legs}


def timed_move(
    launchers: Mapping[Leg, Launcher], device: GpuDevice | None, lists: ListAddresses = NO_LISTS
) -> Move:
    return joined({leg: launcher.timed(lists) for leg, launcher in launchers.items()}, device)


def joined(moves: Mapping[Leg, Move], device: GpuDevice | None) -> Move:
    """The function that runs a request's legs, with the driver's copy between two."""
    legs = list(moves)
    if len(legs) < 2:
        return moves[legs[0]] if legs else do_nothing
    assert device
    (pack, unpack), size_bytes = moves.values(), payload_bytes_of(legs[0].request)
    is_upload, copy = legs[0].on_host, device.driver.copy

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
