"""What a driver or a device may lack, and which releases have it."""

from collections.abc import Callable
from enum import StrEnum
from typing import NamedTuple


class Feature(StrEnum):
    """An optional ability of a driver or device. Its value is what messages call it."""

    POOL = "pool memory"
    MANAGED = "managed memory"
    BATCH = "batched copies"
    WIDE_2D_MEMSETS = "16 and 32-bit 2-D memsets"
    VIRTUAL_MEMORY = "virtual memory calls"


class Release(NamedTuple):
    """A version of CUDA or HIP, such as CUDA 12.8."""

    api: str
    major: int
    minor: int

    def __str__(self) -> str:
        return f"{self.api} {self.major}.{self.minor}"


def cuda_release(version: int) -> Release:
    return Release("CUDA", version // 1000, version % 1000 // 10)


def hip_release(version: int) -> Release:
    return Release("HIP", version // 10_000_000, version // 100_000 % 100)


_FIRST_RELEASES = {
    "CUDA": {Feature.POOL: (11, 2), Feature.BATCH: (12, 8), Feature.VIRTUAL_MEMORY: (10, 2)},
    "HIP": {
        Feature.POOL: (5, 2),
        Feature.BATCH: (7, 1),
        Feature.WIDE_2D_MEMSETS: (7, 1),
        Feature.VIRTUAL_MEMORY: (6, 2),  # 6.1 maps a whole reservation, whatever is asked
    },
}
_REMEDIES = {"CUDA": "upgrade the NVIDIA driver", "HIP": "upgrade ROCm"}
_ATTRIBUTES = {
    Feature.POOL: "MemoryPoolsSupported",
    Feature.MANAGED: "ManagedMemory",
    Feature.VIRTUAL_MEMORY: "VirtualMemoryManagementSupported",
}


def missing_features(driver: Release, attribute: Callable[[str], int]) -> dict[Feature, str]:
    """The features that a device lacks, each with the reason and a remedy.

    The version is tested first, since an older driver fails the query for the attribute.
    """
    missing = {}
    for feature in Feature:
        needed = Release(driver.api, *_FIRST_RELEASES[driver.api].get(feature, (0, 0)))
        if driver < needed:
            remedy = _REMEDIES[driver.api]
            missing[feature] = f"the driver is for {driver}, and {needed} is needed; {remedy}"
        elif feature in _ATTRIBUTES and not attribute(_ATTRIBUTES[feature]):
            reason = f"the driver, for {driver}, is new enough, but this device does not offer it"
            is_memory_kind = feature in (Feature.POOL, Feature.MANAGED)
            missing[feature] = f"{reason}; use device memory" if is_memory_kind else reason
    return missing


def version_mismatches(driver: Release, **others: Release) -> list[str]:
    """A message for each component whose major release is newer than the driver's.

    Within one major release, a newer runtime or compiler works with an older driver.
    """
    return [
        f"the {name} is for {release}, but the driver only for {driver}; {_REMEDIES[driver.api]}"
        for name, release in others.items()
        if release.major > driver.major
    ]
