"""What each path would do with a pattern. It needs no device."""

from collections import Counter
from collections.abc import Iterator

from dmabench._native import HOST_MAX_PITCH_BYTES
from dmabench.patterns.model import Pattern
from dmabench.plan.calls import Program, plan_naive
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import SECTOR_BYTES
from dmabench.plan.host import plan_host
from dmabench.plan.pitched import Rules, plan_pitched
from dmabench.plan.sectors import touched_bytes
from dmabench.plan.transfer import transfer_of
from dmabench.plan.tuning import H200
from dmabench.units import counted, size_text


def explain(pattern: Pattern) -> Iterator[str]:
    transfer = transfer_of(pattern)
    if not transfer.chunks:
        yield f"{pattern.name}: empty, so no path does anything"
        return
    chunks = f"{counted(transfer.chunks, 'chunk')} of {counted(transfer.chunk_bytes, 'byte')}"
    yield f"{pattern.name}: {pattern.op} of {size_text(transfer.payload_bytes)}, in {chunks}"
    memsets = pattern.dst.memory != "pageable"
    yield f"  naive       {_calls(plan_naive(transfer, memsets))}"
    yield f"  pitched     {_calls(plan_pitched(transfer, Rules(memsets, HOST_MAX_PITCH_BYTES)))}"
    kernel, host = plan_kernel(transfer, H200), plan_host(transfer)
    yield f"  fused, GPU  {kernel.family}: {kernel.summary}"
    yield f"              {counted(kernel.blocks, 'block')} of {kernel.threads} threads"
    kind = " ".join(f"{name}={value}" for name, value in kernel.defines.items())
    yield f"              {kernel.source} with {kind}"
    task = f"{host.across.step} by {host.along.step}"
    yield f"  fused, CPU  {host.family.name.lower()}, in tasks of {task}"
    read, written = (size_text(size) for size in touched_bytes(transfer))
    yield f"  sectors     of {SECTOR_BYTES} bytes: about {read} read and {written} written"


def _calls(program: Program) -> str:
    branches: Counter[str] = Counter()
    for call in program.calls:
        branches[call.branch] += call.repeats.length * program.positions
    listed = ", ".join(f"{count:,} {branch}" for branch, count in branches.items())
    return f"{counted(program.call_count, 'call')}: {listed}"
