import pytest
from host_hip import root
from support import BUILT_IN, ROOT, device_of, python_path, run_here

from dmabench.backends.kernel_cache import KernelCache
from dmabench.runner import compile_ahead
from dmabench.runner.requests import Case


def test_it_leaves_a_run_nothing_to_compile(tmp_path, monkeypatch):
    if not compile_ahead._spare_cores():
        pytest.skip("it needs a second core")
    one, compiler = BUILT_IN["size-copy-4096"], device_of("emulated").kernels.compiler
    (tmp_path / root().name).symlink_to(root())
    monkeypatch.setenv("DMABENCH_CACHE", str(tmp_path))
    monkeypatch.setenv("PYTHONPATH", python_path(ROOT / "tests")["PYTHONPATH"])
    with compile_ahead.CompileAhead(compiler, [one] * 50) as ahead:
        ahead.start()
        assert ahead._process.wait(120) == 0

    real, compiled = KernelCache._compile, []
    monkeypatch.setattr(
        KernelCache,
        "_compile",
        lambda cache, source: compiled.append(source) or real(cache, source),
    )
    assert run_here("emulated", Case(one, "fused")).verdict == "pass"
    assert compiled and not any("#define BUILD" in source for source in compiled)
