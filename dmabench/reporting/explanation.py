"""What each path would do with a pattern. It needs no device."""

from collections import Counter
from collections.abc import Iterator

from dmabench._native import HOST_MAX_PITCH_BYTES
from dmabench.fused.tuning import current_tuning
from dmabench.patterns.model import (
    Pattern,
    is_in_place,
    is_indexed,
    moving_shape,
    payload_bytes,
    sides,
)
from dmabench.plan.calls import Program, plan_naive, transfer_for_calls
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.host import plan_host
from dmabench.plan.legs import legs_of, request_of, transfer_for
from dmabench.plan.pitched import Rules, plan_pitched
from dmabench.plan.sectors import touched_bytes
from dmabench.plan.transfer import Transfer
from dmabench.units import counted, size_text


def explain(pattern: Pattern) -> Iterator[str]:
    transfer = transfer_for_calls(pattern)
    if not transfer.chunks:
        yield f"{pattern.name}: empty, so no path does anything"
        return
    chunks = f"{counted(transfer.chunks, 'chunk')} of {counted(transfer.chunk_bytes, 'byte')}"
    yield f"{pattern.name}: {pattern.op} of {size_text(transfer.payload_bytes)}, in {chunks}"
    if is_in_place(pattern):
        yield "  buffer      one, which holds both sides"
    whole = transfer_for(request_of(pattern))
    share = transfer.payload_bytes / whole.payload_bytes
    if is_indexed(pattern):
        yield f"  indices     {_lists(pattern)}"
    memsets = pattern.dst.memory != "pageable"
    yield f"  naive       {_calls(plan_naive(transfer, memsets))}"
    yield f"  pitched     {_calls(plan_pitched(transfer, Rules(memsets, HOST_MAX_PITCH_BYTES)))}"
    for number, line in enumerate(_fused_on_a_gpu(pattern)):
        yield f"  {'' if number else 'fused, GPU':10}  {line}"
    yield f"  fused, CPU  {_host_pass(whole)}"
    read, written = (size_text(size * share) for size in touched_bytes(whole))
    yield f"  sectors     of {SECTOR_BYTES} bytes: about {read} read and {written} written"


def _lists(pattern: Pattern) -> str:
    listed = [key for key, side in sides(pattern).items() if side.indices is not None]
    places, moving = pattern.shape[0], moving_shape(pattern)[0]
    entry = size_text(payload_bytes(pattern) // moving)
    text = f"on {' and '.join(listed)}: {counted(places, 'place')} of {entry}"
    return text if moving == places else f"{text}, of which -1 leaves out {places - moving:,}"


def _fused_on_a_gpu(pattern: Pattern) -> Iterator[str]:
    for number, leg in enumerate(legs_of(request_of(pattern), has_gpu=True)):
        transfer = transfer_for(leg.request)
        if number:
            yield "then one driver copy of the packed bytes, and"
        if leg.on_host:
            yield f"on the host, {_host_pass(transfer)}"
            continue
        kernel = plan_kernel(transfer, current_tuning())
        kind = " ".join(f"{name}={value}" for name, value in kernel.defines.items())
        yield f"{kernel.family}: {kernel.summary}"
        grid = f"{counted(kernel.grid_blocks, 'block')} of {kernel.threads} threads"
        if kernel.grid_blocks < kernel.blocks:
            grid += f", which loop over the work of {kernel.blocks:,}"
        yield grid
        yield f"{kernel.source} with {kind}"


def _host_pass(transfer: Transfer) -> str:
    plan = plan_host(transfer)
    return f"{plan.family.name.lower()}, in tasks of {plan.across.step} by {plan.along.step}"


def _calls(program: Program) -> str:
    branches: Counter[str] = Counter()
    for call in program.calls:
        branches[call.branch] += call.repeats.length * program.positions
    listed = ", ".join(f"{count:,} {branch}" for branch, count in branches.items())
    return f"{counted(program.call_count, 'call')}: {listed}"
