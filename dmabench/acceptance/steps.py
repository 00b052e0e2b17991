"""The steps of an acceptance run. Each is an ordinary command, which can be run by hand."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

DOCTOR, LINKS = "doctor", "links"
_SHORT_DEADLINE_SECONDS, _LONG_DEADLINE_SECONDS = 10 * 60, 2 * 3600  # of one step
_SECONDS_FOR_A_PAIR = 60  # more, for the link tests
_CAPPED = "--max-chunks 10000"
_DRIVER_AND_KERNEL = "--path pitched --path fused"
# Each size at which engines overflow or change method, once; and one run past 2^32 bytes.
_SOME_LIMITS = (
    *("past-rows-*-2b", "past-planes-*-12b", "past-tall-*-src-1b", "past-wide-*-4b"),
    *("past-elements-*-dst-1b", "past-16m-*-8b", "past-256m-host-strided-upload-*-2b"),
    *("past-4g-stride-*-1b", "past-4g-contiguous-fill-1b"),
)


@dataclass(frozen=True)
class Step:
    """A command, less the options that name the backend, the devices and the files."""

    name: str
    command: str
    is_for_the_node: bool = False  # one process for all devices, instead of one for each
    runs_alone: bool = False  # it times, so the devices take turns
    saves_patterns: bool = False  # it takes --save-to, for those that fail


@dataclass(frozen=True)
class Job:
    """One process of a step: for one device, or with None for them all."""

    step: Step
    device: int | None
    words: tuple[str, ...]

    @property
    def stem(self) -> str:
        """Of its files' names."""
        return self.step.name if self.device is None else f"{self.step.name}-{self.device}"


def steps_of(is_long: bool) -> list[Step]:
    """Those after the doctor, in order. The seeds are fixed, so that two runs can be compared."""
    catalogue = Step("catalogue", f"check --path all {_CAPPED}")
    links = Step(LINKS, "devices --links", is_for_the_node=True)
    limits = f"check --set limits {_DRIVER_AND_KERNEL} {_CAPPED}"
    soak = "soak --seed 1 --threads 4 --duration"
    if not is_long:
        some = " ".join(f"--only {glob}" for glob in _SOME_LIMITS)
        short_soak = Step("soak", f"{soak} 15s", is_for_the_node=True)
        return [catalogue, links, Step("sizes", f"{limits} {some}"), short_soak]
    streams = "--only fill-r* --only *-rows --only transpose-odd*"
    fuzz = "fuzz --seed 1 --count 3000 --set catalogue --set indexed --set in-place"
    return [
        catalogue,
        links,
        Step("sizes", limits),
        Step("indexed", f"check --set indexed --set in-place --path all {_CAPPED}"),
        Step("fuzz", f"{fuzz} --path naive {_DRIVER_AND_KERNEL}", saves_patterns=True),
        Step("streams", f"check --ordering --neighbours {streams}"),
        Step("bench", f"bench {_DRIVER_AND_KERNEL}", runs_alone=True),
        Step("soak", f"{soak} 5m", is_for_the_node=True),
    ]


def deadline_seconds(step: Step, devices: int, is_long: bool) -> float:
    pairs = math.comb(devices, 2) if step.name == LINKS else 0
    usual = _LONG_DEADLINE_SECONDS if is_long else _SHORT_DEADLINE_SECONDS
    return usual + pairs * _SECONDS_FOR_A_PAIR


def batches_of(step: Step, devices: Sequence[int], options: Sequence[str]) -> list[list[Job]]:
    """The step's jobs, in lists of those that run at the same time."""
    words = (*step.command.split(), *options)
    if step.is_for_the_node:
        return [[Job(step, None, words)]]
    jobs = [Job(step, device, (*words, "--device", str(device))) for device in devices]
    return [[job] for job in jobs] if step.runs_alone else [jobs]
