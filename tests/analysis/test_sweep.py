"""The patterns of a sweep, and the narrowing of its crossovers and cliffs."""

import re

import pytest
from support import BUILT_IN, dmabench, document_of, entry, pattern, result_file

from dmabench.analysis.sweep import sweeps_in
from dmabench.cli.sweeping import Sweeps
from dmabench.errors import InputError
from dmabench.patterns.building import copy_of
from dmabench.patterns.model import buffer_bytes, payload_bytes, sides
from dmabench.patterns.randomised import random_pattern
from dmabench.patterns.sets import random_patterns_of
from dmabench.plan.rechunking import DEFAULT_SWEEP, coarse_sweep, in_chunks_of
from dmabench.plan.transfer import transfer_of
from dmabench.reporting.sweep import sweep_lines
from dmabench.results import Result, Timing, Verdict
from dmabench.verify.oracle import Oracle


def test_the_default_sweep_keeps_the_patterns_that_stored_results_have():
    assert coarse_sweep(DEFAULT_SWEEP) == [
        copy_of(f"chunk-{size}", [(64 << 20) // size, size], 1, [2 * size, 1])
        for size in (4**power for power in range(1, 14))
    ]


def test_any_pattern_gets_the_chunks_that_its_names_say():
    swept = 0
    for one in (random_pattern(3, number) for number in range(300)):
        try:
            sweep = coarse_sweep(one)
        except InputError:
            assert payload_bytes(one) < 16 * one.itemsize
            continue
        swept += 1
        for other in sweep:
            assert other.name == f"{one.name}/chunk-{transfer_of(other).chunk_bytes}"
            assert 0.6 < payload_bytes(other) / payload_bytes(one) < 1.5
            assert [s.memory for s in sides(other).values()] == [
                s.memory for s in sides(one).values()
            ]
    assert swept > 150


def test_a_transpose_stays_one_and_rows_keep_their_share_of_gaps():
    transpose = pattern(shape=[1024, 256], itemsize=4, src={"strides": [4, 4096]})
    wider = in_chunks_of(transpose, 64)
    assert (wider.shape, wider.src.strides) == ((256, 64, 16), (64, 256 * 64, 4))
    rows = BUILT_IN["upload-rows-64"]
    longer = in_chunks_of(rows, 4096)
    assert buffer_bytes(longer, longer.src) == pytest.approx(buffer_bytes(rows, rows.src), 0.01)


def test_lists_and_one_buffer_are_kept_at_every_size():
    def kinds(one):
        return [(side.indices is None, side.buffer, side.memory) for side in sides(one).values()]

    drawn = random_patterns_of(["indexed", "in-place"], 3, 80)
    large = [one for one in drawn if payload_bytes(one) >= 16 * one.itemsize]
    assert len(large) > 40
    for one in large:
        for other in coarse_sweep(one):
            assert other.name == f"{one.name}/chunk-{Oracle(other).chunk_bytes}"
            assert 0.6 < payload_bytes(other) / payload_bytes(one) < 1.5
            assert kinds(other) == kinds(one)


def test_blocks_of_another_size_come_from_a_pool_of_as_many_bytes():
    pages = pattern(shape=[64, 4096], src={"indices": {"seed": 1, "below": 512}})
    smaller = in_chunks_of(pages, 256)
    assert (smaller.shape, smaller.src.strides) == ((1024, 256), (256, 1))
    assert buffer_bytes(smaller, smaller.src) == pytest.approx(512 * 4096, 0.05)


def lines_for(**models):
    """Runs the default sweep on paths whose seconds for one chunk are functions of its size."""
    sweeps, results = Sweeps((), (), ()), []
    patterns = sweeps.coarse
    while patterns:
        for one in patterns:
            transfer = transfer_of(one)
            for path, model in models.items():
                seconds = transfer.chunks * model(transfer.chunk_bytes)
                timing = Timing(seconds, (seconds,), seconds, False)
                size_bytes = transfer.payload_bytes
                results.append(
                    Result(one.name, path, Verdict.PASS, bytes=size_bytes, timing=timing)
                )
        patterns = sweeps.narrowing(results)
    return list(sweep_lines("", sweeps_in(results)[""])), len(results) // len(models)


def sizes_in(line):
    return sorted(int(size.replace(",", "")) for size in re.findall(r"\b[\d,]{3,}\b", line))


def test_a_crossover_is_narrowed_to_a_tenth():
    (line,), _ = lines_for(calls=lambda n: 5e-6 + n / 100e9, kernel=lambda n: n / 50e9)
    low, high = sizes_in(line)
    assert line.startswith("calls overtakes kernel") and low <= 500_000 <= high <= 1.1 * low


@pytest.mark.parametrize(
    ("model", "words"),
    [
        (lambda n: n / 50e9 * (6 if n < 26_000 else 1), "6x faster"),
        (lambda n: n / 50e9 * (1 if n < 26_000 else 2), "2x slower"),
        (lambda n: 5e-6 if n < 26_000 else 1e-6 + n / 1e13, "faster"),
    ],
)
def test_a_cliff_is_narrowed_to_a_tenth(model, words):
    (line,), _ = lines_for(batch=model)
    low, high = sizes_in(line)
    assert words in line and low < 26_000 <= high <= 1.1 * low


def test_smooth_curves_and_ties_add_no_sizes():
    assert lines_for(
        slow=lambda n: 5e-6 + n / 10e9,
        quick=lambda n: n / 50e9,
        twin=lambda n: n / 50e9 * (1.02 if n < 5000 else 0.98),
    ) == (["slow never overtakes quick", "slow never overtakes twin"], 13)


@pytest.mark.slow
def test_bench_sweeps_a_file(tmp_path):
    (tmp_path / "p.toml").write_text('[[pattern]]\nname="up"\nop="fill"\nshape=[40]\nitemsize=12\n')
    results = document_of("bench", "p.toml", "--sweep", "--backend", "cpu", cwd=tmp_path)["results"]
    assert [(one["pattern"], one["path"]) for one in results if not one["narrowing"]] == [
        (f"up/chunk-{size}", path)
        for size in (12, 48, 192)
        for path in ("naive", "pitched", "batch", "fused")
    ]


def test_runs_that_narrowed_at_other_sizes_still_compare(tmp_path):
    def run(rank, size, verdict="pass"):
        own = entry(f"chunk-{size}", seconds=1, verdict=verdict, narrowing=True)
        launcher = {"host": f"n{rank}", "rank": rank, "ranks": 2, "local_rank": 0, "job": "j"}
        entries = [entry("chunk-64", seconds=1), own]
        return result_file(tmp_path / f"{rank}.json", entries, launcher=launcher)

    a, b, failed = run(0, 96), run(1, 128), run(2, 128, "fail")
    assert dmabench("compare", a, b, "--strict").returncode == 0
    assert dmabench("fleet", a, b).returncode == 0
    assert dmabench("compare", a, failed).returncode == 1
