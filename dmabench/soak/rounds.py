"""What each round of a soak does. It follows from the seed and the round's number alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from random import Random

from dmabench.backends import is_gpu
from dmabench.faults import Fault
from dmabench.patterns.catalogue import catalogue, workloads
from dmabench.patterns.model import Pattern, Side, buffer_bytes, default_value, payload_bytes, sides
from dmabench.runner.requests import Case, ConcurrencyCheck, Variant

MAX_CHUNKS = 2000  # so that no round of separate calls holds its thread for long
_SMALL_BYTES = 16 << 20
_HEAVY_BYTES = 1200 << 20
_REPEATS = 48  # of a large case, or a GPU would mostly wait for the host and stay cool
_CPU_PROBE_BYTES, _GPU_PROBE_BYTES = 32 << 20, 256 << 20


def soak_patterns(backend: str) -> list[Pattern]:
    """The catalogue's small patterns; and on a GPU the workloads too, which heat it."""

    def within(patterns: list[Pattern], limit_bytes: int) -> list[Pattern]:
        return [
            pattern
            for pattern in patterns
            if sum(buffer_bytes(pattern, side) for side in sides(pattern).values()) <= limit_bytes
        ]

    on_device = [
        one for one in workloads() if all(side.memory == "device" for side in sides(one).values())
    ]
    heavy = within(on_device, _HEAVY_BYTES) if is_gpu(backend) else []
    return within(catalogue(), _SMALL_BYTES) + heavy


def probe(backend: str, device: int, name: str) -> Case:
    size_bytes = _GPU_PROBE_BYTES if is_gpu(backend) else _CPU_PROBE_BYTES
    pattern = Pattern(name, "copy", (size_bytes,), 1, Side((1,)), Side((1,)))
    return Case(pattern, "naive", timed=True, device=device, round=-1)


@dataclass(frozen=True)
class Rounds:
    """The plan of a soak, which gives the case for any round's number."""

    seed: int
    patterns: Sequence[Pattern]
    variants: Sequence[Variant]
    devices: Sequence[int]
    max_calls: int | None
    on_gpu: bool
    concurrency: ConcurrencyCheck | None = None
    fault: Fault | None = None
    fault_every: int = 1
    fault_pattern: Pattern | None = None  # for the rounds with the fault: not every one shows it

    def case(self, number: int) -> Case:
        chance = Random(f"{self.seed}/{number}")
        pattern, variant = chance.choice(self.patterns), chance.choice(self.variants)
        fault = self.fault if (number + 1) % self.fault_every == 0 else None
        if fault and self.fault_pattern:
            pattern = self.fault_pattern
        return variant.case(
            _with_new_value(pattern, chance.randrange(256)),
            fault,
            self.max_calls,
            concurrency=self.concurrency,
            device=self.devices[number % len(self.devices)],
            round=number,
            seed=chance.getrandbits(62),
            repeats=_REPEATS if self.on_gpu and payload_bytes(pattern) > _SMALL_BYTES else 0,
        )


def _with_new_value(pattern: Pattern, shift: int) -> Pattern:
    """A value that was chosen is kept. Shifting all bytes alike keeps the default's period."""
    if pattern.value != default_value(pattern.itemsize):
        return pattern
    return replace(pattern, value=bytes((byte + shift) % 256 for byte in pattern.value or b""))
