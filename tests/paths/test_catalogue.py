"""The correctness gate: the catalogue and random patterns, on every backend that is present."""

import pytest
from brute_force import byte_offsets, small_patterns
from support import BLOCKS, BUILT_IN, GPUS, is_small, slow_if_huge

from dmabench.paths import paths_on
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.model import Pattern, Side, is_indexed
from dmabench.patterns.randomised import random_pattern
from dmabench.patterns.sets import patterns_of
from dmabench.runner.requests import Case

EVERYWHERE = ("naive", "fused", "pitched")


def assert_passes(supervisor, one, paths):
    for path in paths:
        result = supervisor.run(Case(one, path))
        if result.verdict == "skipped" and "is free" in result.reason:
            pytest.skip(result.reason)
        assert result.verdict == "pass", (one, path, result.explanation())
        assert result.evidence == ("ledger", "memory")
        assert result.chunks_checked == result.chunks


@pytest.mark.parametrize(
    ("backend", "one"),
    [
        pytest.param(backend, one, id=f"{backend}-{one.name}", marks=slow_if_huge(backend, one))
        for backend in ("cpu", *GPUS)
        for one in catalogue()
    ],
)
def test_catalogue(supervisors, backend, one):
    assert_passes(supervisors(backend), one, EVERYWHERE)


@pytest.mark.slow
def test_catalogue_on_the_hip_backend_with_no_gpu(supervisors):
    """In wavefronts of 32. .ci/run checks those of 64, with the large patterns too."""
    for one in filter(is_small, catalogue()):
        assert_passes(supervisors("emulated-32"), one, EVERYWHERE)


@pytest.mark.parametrize(
    ("backend", "count"),
    [
        *((backend, 500) for backend in ("cpu", *GPUS)),
        pytest.param("cpu", 1500, marks=pytest.mark.slow),
        pytest.param("emulated", 500, marks=pytest.mark.slow),
    ],
)
def test_random_patterns(supervisors, backend, count):
    for one in filter(is_small, (random_pattern(2, number) for number in range(count))):
        assert_passes(supervisors(backend), one, EVERYWHERE)


@pytest.mark.parametrize(
    ("backend", "path", "excuses"),
    [
        *((backend, "batch", ()) for backend in ("cpu", "emulated", "cuda", "hip-on-cuda")),
        ("hip", "batch", ("HIP 7.1 is needed",)),
        *((backend, "graph", ("pageable",)) for backend in ("cpu", "emulated", *GPUS)),
        *((backend, "pool-relay", ("a fill",)) for backend in GPUS),
        pytest.param("emulated", "pool-relay", ("a fill",), marks=pytest.mark.slow),
        *((backend, "torch", ("negative strides",)) for backend in ("cpu", "cuda")),
        ("cpu", "numpy", ()),
        ("cuda", "cupy", ("pageable",)),
    ],
)
@pytest.mark.parametrize("one_in", [5, pytest.param(1, marks=pytest.mark.slow)])
def test_the_other_paths_pass_whatever_they_can_express(
    supervisors, backend, path, excuses, one_in
):
    if path == "torch":
        pytest.importorskip("torch")
    for one in filter(is_small, catalogue()[::one_in]):
        result = supervisors(backend).run(Case(one, path))
        if result.verdict == "skipped":
            assert any(excuse in result.reason for excuse in excuses), (one.name, result.reason)
        else:
            assert result.verdict == "pass", (one.name, result.explanation())
            assert ("ledger" in result.evidence) == (path in ("batch", "graph"))


@pytest.mark.parametrize(
    ("backend", "one_in"),
    [
        ("cpu", 4),
        *((backend, 1) for backend in GPUS),
        pytest.param("cpu", 1, marks=pytest.mark.slow),
        pytest.param("emulated", 4, marks=pytest.mark.slow),
    ],
)
def test_index_lists_and_one_buffer_on_every_path(supervisors, backend, one_in):
    excuses = {"graph": "pageable", "pool-relay": "a fill", "batch": "HIP 7.1 is needed"}
    for one in filter(is_small, patterns_of(["indexed", "in-place"])[::one_in]):
        for path in paths_on("cpu" if backend == "cpu" else "hip"):
            result = supervisors(backend).run(Case(one, path, max_calls=2000))
            if result.verdict != "skipped" or excuses.get(path, "no excuse") not in result.reason:
                assert result.verdict == "pass", (one.name, path, result.explanation())
                assert ("ledger" in result.evidence) == (path != "pool-relay")


@pytest.mark.parametrize(
    ("backend", "path"),
    [("cpu", "numpy"), ("cpu", "torch"), ("cuda", "cupy"), ("cuda", "torch")],
)
def test_peers_index_their_arrays(supervisors, backend, path):
    if path == "torch":
        pytest.importorskip("torch")
    for one in small_patterns(60, seed=2):
        result = supervisors(backend).run(Case(one, path))
        if result.verdict != "skipped" or "negative strides" not in result.reason:
            assert result.verdict == "pass", (one, result.explanation())


def test_calls_are_counted_by_chunk_or_by_entry_and_a_cap_keeps_the_ends_of_the_lists(cpu):
    layer_first = Side((16, 1024, 1), indices=[3, 4, 5, -1, 0, 9, 1])
    one = Pattern("blocks", "copy", (7, 4, 16), 1, layer_first, Side((64, 16, 1)))
    rows = {path: cpu.run(Case(one, path)).rows for path in ("naive", "batch", "graph", "pitched")}
    assert rows == {"naive": 24, "batch": 24, "graph": 24, "pitched": 6}
    for one in filter(is_indexed, small_patterns(60, seed=2)):
        for path in ("naive", "pitched"):
            result = cpu.run(Case(one, path, max_calls=2))
            assert result.verdict == "pass", (one, path, result.explanation())
            assert result.partial or len(byte_offsets(one, one.dst)) <= 2


@pytest.mark.parametrize("path", ["numpy", "cupy", "torch"])
def test_peers_skip_device_memory_that_they_cannot_reach(supervisors, path):
    assert supervisors("emulated").run(Case(BUILT_IN["one-element"], path)).verdict == "skipped"


@pytest.mark.slow
def test_torch_compile(cpu):
    pytest.importorskip("torch")
    assert cpu.run(Case(BUILT_IN["transpose-odd-4b"], "torch-compile")).verdict == "pass"
    assert cpu.run(Case(BLOCKS, "torch-compile")).verdict == "pass"


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@pytest.mark.parametrize("path", ["naive", "pitched", "batch", "graph", "fused"])
def test_a_capped_run_is_partial_and_fused_is_never_cut_short(supervisors, backend, path):
    one = BUILT_IN["rank-9-padded"]
    result = supervisors(backend).run(Case(one, path, max_calls=10))
    checked = {"fused": 256, "pitched": 40}.get(path, 10)
    assert (result.verdict, result.chunks, result.chunks_checked) == ("pass", 256, checked)
    assert result.partial == (path != "fused")
