"""The correctness gate: the catalogue and random patterns, on every backend that is present."""

import pytest
from support import BUILT_IN, GPUS, is_small, slow_if_huge

from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.randomised import random_pattern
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


@pytest.mark.parametrize("path", ["numpy", "cupy", "torch"])
def test_peers_skip_device_memory_that_they_cannot_reach(supervisors, path):
    assert supervisors("emulated").run(Case(BUILT_IN["one-element"], path)).verdict == "skipped"


@pytest.mark.slow
def test_torch_compile(cpu):
    pytest.importorskip("torch")
    assert cpu.run(Case(BUILT_IN["transpose-odd-4b"], "torch-compile")).verdict == "pass"


@pytest.mark.parametrize("backend", ["cpu", "cuda"])
@pytest.mark.parametrize("path", ["naive", "pitched", "batch", "graph", "fused"])
def test_a_capped_run_is_partial_and_fused_is_never_cut_short(supervisors, backend, path):
    one = BUILT_IN["rank-9-padded"]
    result = supervisors(backend).run(Case(one, path, max_calls=10))
    checked = {"fused": 256, "pitched": 40}.get(path, 10)
    assert (result.verdict, result.chunks, result.chunks_checked) == ("pass", 256, checked)
    assert result.partial == (path != "fused")
