"""Limits on the speed of links: their file, and making them from a good node's figures."""

import json
import tomllib
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import Annotated

import msgspec

from dmabench.errors import InputError
from dmabench.results import LinkTest, Result
from dmabench.results.link import HOST, LOST_PEER_ACCESS, NO_PEER_ACCESS, End

MAX_FILE_BYTES = 4 << 20
# The share of a good node's figure that is asked of another. The host's memory is the less steady.
_MARGIN_ON_GPUS, _MARGIN_WITH_HOST = 0.9, 0.8
_LATENCY_MARGIN = 3

_Amount = Annotated[float, msgspec.Meta(ge=0, le=1e9)]


class Limit(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """The least speed of a test's transfers, or their longest time. A key left out matches any."""

    test: LinkTest
    path: str | None = None
    source: End | None = None
    destination: End | None = None
    min_gbps: _Amount | None = None
    max_microseconds: _Amount | None = None
    degraded: bool = False  # the link may be below its maximum, since it is wired so

    def __post_init__(self) -> None:
        keys = ["min_gbps", "max_microseconds"]
        wanted, other = keys[::-1] if self.test is LinkTest.LATENCY else keys
        if getattr(self, wanted) is None or getattr(self, other) is not None:
            raise ValueError(f"a limit for {self.test} takes {wanted}, and no {other}")

    def __str__(self) -> str:
        ends = {"from": self.source, "to": self.destination, "on": self.path}
        return " ".join(
            [self.test, *(f"{key} {end}" for key, end in ends.items() if end is not None)]
        )

    def covers(self, result: Result) -> bool:
        link = result.link
        return (
            link is not None
            and link.test is self.test
            and self.path in (None, result.variant)
            and self.source in (None, link.source)
            and self.destination in (None, link.destination)
        )

    def is_within(self, devices: Collection[int]) -> bool:
        """Whether it can be asked of only these of a node's devices."""
        ends = {self.source, self.destination} - {None, HOST}
        return ends <= set(devices) and not self.test.is_of_all_devices


class _File(msgspec.Struct, forbid_unknown_fields=True):
    limit: Annotated[list[Limit], msgspec.Meta(min_length=1)]


def read_limits(file: Path) -> list[Limit]:
    """Raises an InputError that names the file, and the entry that is wrong."""
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_FILE_BYTES + 1)
        if len(content) > MAX_FILE_BYTES:
            raise ValueError(f"is past the limit of {MAX_FILE_BYTES >> 20} MiB")
        return msgspec.convert(tomllib.loads(content.decode("utf-8-sig")), _File).limit
    except OSError as error:
        raise InputError(f"{file}: cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise InputError(f"{file}: is not UTF-8 text; save it as that") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f"{file}: is not TOML: {error}") from None
    except (ValueError, msgspec.ValidationError) as error:
        hint = f"; the tests are {', '.join(LinkTest)}" if str(error).endswith(".test`") else ""
        raise InputError(f"{file}: {error}{hint}") from None


def figure_of(result: Result) -> float | None:
    """What a limit is held against: microseconds, the GB/s of all devices, or its own GB/s."""
    assert result.link
    if result.link.test is LinkTest.LATENCY:
        return result.timing.seconds * 1e6 if result.timing else None
    return result.link.total_gbps if result.link.test.is_of_all_devices else result.gbps


def limits_from(
    results: Iterable[Result], degraded: Collection[tuple[LinkTest, int]] = ()
) -> list[Limit]:
    """Limits that these links meet with a margin. A pair with no peer access may go without.

    `degraded` has the tests and devices whose links were found to be so.
    """
    limits = []
    for result in results:
        link, figure = result.link, figure_of(result)
        assert link
        kinds = [finding.kind for finding in result.findings]
        has_no_access = result.reason == NO_PEER_ACCESS or LOST_PEER_ACCESS in kinds
        if figure is None and (not has_no_access or link.test.is_of_all_devices):
            continue
        where = link.test, result.variant, *link.ends_of_its_test
        if link.test is not LinkTest.LATENCY:
            is_via_host = HOST in (link.source, link.destination) or link.test is LinkTest.STAGED
            margin = _MARGIN_WITH_HOST if is_via_host else _MARGIN_ON_GPUS
            gbps, is_degraded = margin * (figure or 0), (link.test, link.issuer) in degraded
            limits.append(Limit(*where, min_gbps=_rounded(gbps), degraded=is_degraded))
        elif figure:
            limits.append(Limit(*where, max_microseconds=_rounded(_LATENCY_MARGIN * figure)))
    return list(dict.fromkeys(limits))


def limits_text(limits: Iterable[Limit], heading: str) -> str:
    """A file of limits, one on each line."""

    def line(limit: Limit) -> str:
        given = msgspec.to_builtins(limit).items()
        pairs = (f"{key} = {json.dumps(value, ensure_ascii=False)}" for key, value in given)
        return f"  {{ {', '.join(pairs)} }},"

    return "\n".join([f"# {' '.join(heading.split())}", "limit = [", *map(line, limits), "]", ""])


def _rounded(figure: float) -> float:
    return float(f"{figure:.3g}")
