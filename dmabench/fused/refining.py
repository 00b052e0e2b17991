"""Keeps the search among tiles, which takes milliseconds, out of a layout's first calls.

They run a provisional plan instead. A layout gets its search once it has been used enough to make
that worthwhile, or ahead of time if the program asks.
"""

from dmabench.arithmetic import ceil_div
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import (
    NO_LISTS,
    PLANNED_AHEAD,
    Move,
    Offsets,
    kernel_move,
    kernel_of,
    kernel_plan,
    launcher_for,
    offsets_of,
)
from dmabench.fused.route import joined
from dmabench.fused.scratch import is_capturing
from dmabench.fused.tuning import without_search
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.legs import Request, kernel_transfers, legs_of, transfer_for
from dmabench.plan.transfer import Transfer
from dmabench.plan.tuning import Tuning

# Provisional calls go on until they have moved this much, or have been this many.
PROVISIONAL_BYTES, PROVISIONAL_CALLS = 1 << 30, 256


def prompt_move(request: Request, device: GpuDevice | None, tuning: Tuning) -> Move:
    """The function that does a request, in the timed build. With no device, the host does it.

    It is ready within microseconds if its kind of kernel has been loaded.
    """
    moves = []
    for leg in legs_of(request, has_gpu=device is not None):
        transfer = transfer_for(leg.request)
        if device and not leg.on_host:
            moves.append((leg, prompt_launch(transfer, offsets_of(leg.request), device, tuning)))
        else:
            moves.append((leg, launcher_for(leg, transfer, device, tuning).timed(NO_LISTS)))
    return joined(moves, device)


def prompt_launch(transfer: Transfer, offsets: Offsets, device: GpuDevice, tuning: Tuning) -> Move:
    """As `prompt_move`, for a transfer that one kernel does. It must not be empty."""
    plan = kernel_plan(transfer, without_search(tuning))
    move = kernel_move(plan, offsets, device)
    if not plan.is_provisional:
        return move
    calls_left = min(ceil_div(PROVISIONAL_BYTES, transfer.payload_bytes), PROVISIONAL_CALLS)
    is_refined = False

    def refine_in_time(dst: int, src: int, stream: int) -> None:
        nonlocal move, calls_left, is_refined
        if not is_refined:
            calls_left -= 1
            # A graph keeps its kernel for every replay.
            if calls_left < 0 or is_capturing(device, stream):
                move, is_refined = kernel_move(kernel_plan(transfer, tuning), offsets, device), True
        move(dst, src, stream)

    return refine_in_time


def plan_ahead(request: Request, device: GpuDevice, tuning: Tuning) -> None:
    """Searches and compiles now, so that `prompt_move` will start with the final plan.

    The provisional plan's kernel is loaded too, for other lengths of the same layout.
    """
    prompt = without_search(tuning)
    for transfer in kernel_transfers(request):
        first = plan_kernel(transfer, prompt)
        final = plan_kernel(transfer, tuning) if first.is_provisional else first
        PLANNED_AHEAD[transfer, tuning] = PLANNED_AHEAD[transfer, prompt] = final
        for plan in (final, first):
            device.kernels.function(kernel_of(plan))
