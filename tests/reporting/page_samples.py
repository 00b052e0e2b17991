"""Result files, histories, soaks and fleets for the report's tests."""

import json
from dataclasses import asdict

from dmabench.ranks import Rank
from dmabench.results import Finding, Report, Result, Timing, Verdict
from dmabench.results.soak import DeviceMoment, Failure, Moment, Readings, Retry, SoakRecord
from dmabench.verify.memory import _picture

GB = 10**9


def timed(pattern, path, seconds, ceiling=0.001, extrapolated=False):
    timing = Timing(seconds, (seconds,) * 3, seconds, extrapolated, ceiling)
    return Result(pattern, path, Verdict.PASS, bytes=GB, partial=extrapolated, timing=timing)


def wrong(pattern="halo", path="fused", message="2 wrong bytes"):
    found = bytearray(range(32))
    found[17], found[20] = 0xAA, 0xBB
    picture = _picture(-16, bytes(range(32)), bytes(found))
    finding = Finding("wrong-data", message, "memory", 7, (1, 3), offset=1, picture=picture)
    return Result(pattern, path, Verdict.FAIL, findings=(finding,))


def write(file, results, interrupted=False, soak=None, **facts):
    is_timed = any(result.timing for result in results)
    facts = {"backend": "cuda", "device": "Model 1", **facts}
    report = Report(facts, is_timed, results=results, interrupted=interrupted, soak=soak)
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(report.document()))
    return file


def write_history(folder, seconds_by_backend, machine="box", pattern="small-box"):
    """A time for each commit; as in asv, None is a failure and NaN a skip."""
    (folder / "box").mkdir(parents=True)
    (folder / "box/machine.json").write_text("{}")
    backends = list(map(repr, seconds_by_backend))
    for number, seconds in enumerate(zip(*seconds_by_backend.values(), strict=True)):
        results = {
            "suite.Workloads.track_seconds": [seconds, [[repr(pattern)], ["'fused'"], backends]],
            "suite.Workloads.track_one_call": [[7e-6], [backends[:1]]],
        }
        notes = {"cases": [{"pattern": pattern, "path": "fused", "bytes": GB}]}
        document = {
            "version": 2,
            "commit_hash": "abcdef"[number] * 40,
            "date": number * 86_400_000,
            "params": {"machine": machine, "gpu": "Model 1"},
            "result_columns": ["result", "params"],
            "results": results,
            "dmabench": dict.fromkeys(seconds_by_backend, notes),
        }
        (folder / f"box/{number}.json").write_text(json.dumps(document))
    return folder


def soak_record(moments=10, cause="thermal", failed=True):
    """Two devices, of which the second throttles in the second half, and then fails."""

    def device(number, at):
        hot = number == 1 and at > moments / 2
        celsius, clock = 40 + 40 * at / moments + number, 1980 - 500 * hot
        readings = Readings(celsius, None, clock, 3200, 600, (cause,) * hot, 0, 0)
        return DeviceMoment(number, readings, 2e12 - 4e11 * hot if at % 2 else None, 1 << 30)

    timeline = [
        Moment(2 * at, 100 * at, at * GB, 1 << 28, (device(0, at), device(1, at)))
        for at in range(1, moments + 1)
    ]
    failure = Failure(
        *("2026-01-01T00:00:00+00:00", 2 * moments - 1, 950, "halo", "fused", 1, 2, 0),
        device(1, moments).readings,
        *("bit 3 of 1 byte", "the same", "passes", (Retry("alone", "pass"),), "dmabench soak"),
    )
    notes = ["memory temperature: not offered"], ["throughput sagged by 20%"]
    return SoakRecord(4 * moments, 4, 2, (0, 1), *notes, failure if failed else None, timeline)


def write_dates(folder, gpus=1, launched=False):
    """Five weeks. A new kernel changes nothing; then a new driver halves the link's speed."""
    for week in range(5):
        for gpu in range(gpus):
            upload = 0.04 if week >= 3 else 0.02
            results = [timed("upload", "fused", upload, upload), timed("rows", "fused", 0.002)]
            write(
                folder / f"{4 - week}-{gpu}.json",
                results,
                started=f"2026-03-{2 + 7 * week:02}T02:0{gpu}:00+00:00",
                driver="580.65" if week >= 3 else "570.86",
                system="Linux 6.8" if week else "Linux 6.5",
                host="node",
                uuid=f"GPU-{gpu}",
                device_index=gpu,
                launcher=asdict(Rank("node", gpu, gpus, gpu, str(week))) if launched else None,
            )
    return folder


def write_rank(folder, rank, ranks, results, host="node", **facts):
    launcher = asdict(Rank(f"{host}{rank // 8}", rank, ranks, rank % 8, None))
    return write(folder / f"rank-{rank}.json", results, launcher=launcher, **facts)
