"""Keeps the search among tiles, which takes milliseconds, out of a layout's first calls.

They run a provisional plan instead. A layout gets its search once it has been used enough to make
that worthwhile, or ahead of time if the program asks.
"""

from dmabench.arithmetic import ceil_div
from dmabench.backends.gpu import GpuDevice
from dmabench.fused.launcher import PLANNED_AHEAD, Move, kernel_of
from dmabench.fused.route import fused_move, launchers_of, timed_move
from dmabench.fused.scratch import is_capturing
from dmabench.fused.tuning import without_search
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.legs import Request, kernel_transfers, payload_bytes_of
from dmabench.plan.tuning import Tuning

# Provisional calls go on until they have moved this much, or have been this many.
PROVISIONAL_BYTES, PROVISIONAL_CALLS = 1 << 30, 256


def prompt_move(request: Request, device: GpuDevice | None, tuning: Tuning) -> Move:
    """As `fused_move`, but ready within microseconds if its kind of kernel has been loaded."""
    launchers = launchers_of(request, device, without_search(tuning))
    move = timed_move(launchers, device)
    if not any(launcher.is_provisional for launcher in launchers):
        return move
    assert device
    calls_left = min(ceil_div(PROVISIONAL_BYTES, payload_bytes_of(request)), PROVISIONAL_CALLS)
    is_refined = False

    def refine_in_time(dst: int, src: int, stream: int) -> None:
        nonlocal move, calls_left, is_refined
        if not is_refined:
            calls_left -= 1
            # A graph keeps its kernel for every replay.
            if calls_left < 0 or is_capturing(device, stream):
                move, is_refined = fused_move(request, device, tuning), True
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
