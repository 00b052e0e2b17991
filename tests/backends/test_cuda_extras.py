"""The choice of a CUDA extra and the advice about it, on a stand-in for the NVIDIA driver."""

import ast
import os
import runpy
import subprocess
import sys
from importlib import util
from pathlib import Path

import pytest
from support import ROOT, dmabench

from dmabench.backends import cuda_extras
from dmabench.backends.cuda_extras import Machine, compiles, cuda_mismatches, start_advice

NVRTC_12_0 = [50, 52, 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90]
NVRTC_13_0 = [75, 80, 86, 87, 88, 89, 90, 100, 103, 110, 120, 121]


@pytest.fixture(scope="module")
def libcuda(tmp_path_factory):
    library = tmp_path_factory.mktemp("driver") / "libcuda.so.1"
    source = Path(__file__).with_name("fake_libcuda.c")
    subprocess.run(["gcc", "-shared", "-fPIC", source, "-o", library], check=True)
    return library


@pytest.fixture
def driver(libcuda, monkeypatch):
    def use(version, gpus, init=""):
        monkeypatch.setenv("LD_LIBRARY_PATH", str(libcuda.parent))
        for name, value in {"VERSION": version, "GPUS": gpus, "INIT": init}.items():
            monkeypatch.setenv(f"FAKE_CUDA_{name}", str(value))

    return use


@pytest.fixture
def install(monkeypatch, tmp_path):
    """Runs tools/install.py in an environment that has only `having`. Gives pip's extras."""

    def run(*words, having=None, machine="x86_64"):
        if having:
            (tmp_path / f"{having.replace('-', '_')}-14.0.dist-info").mkdir()
        main, commands = runpy.run_path(str(ROOT / "tools/install.py"))["main"], []
        with monkeypatch.context() as patch:
            patch.setattr(sys, "argv", ["install.py", "one.whl", *words])
            patch.setattr(sys, "path", [str(tmp_path), str(Path(os.__file__).parent)])
            patch.setattr("platform.machine", lambda: machine)
            patch.setattr(subprocess, "call", commands.append)
            main()
        return commands[0][-1].removeprefix("one.whl")

    return run


@pytest.mark.parametrize(
    ("version", "gpus", "extra", "warning"),
    [
        (13000, "90", "cuda13", ""),
        (13000, "75", "cuda13", ""),
        (13000, "70", "cuda12", ""),
        (13000, "90 70", "cuda12", ""),
        (12080, "120", "cuda12", ""),
        (14000, "130", "cuda13", ""),
        (13000, "70 110", "cuda13", "cuda13 for sm_110 and cuda12 for sm_70, each in its own"),
        (12080, "110", "cuda12", "upgrade the NVIDIA driver to CUDA 13"),
        (11040, "80", "cuda12", "upgrade the NVIDIA driver to CUDA 12"),
        (11040, "37", "cuda12", "no extra compiles for sm_37"),
        (13000, "", "cuda13", "or cuda12, for a GPU before sm_75"),
        (0, "90", "cuda12", "see that nvidia-smi works"),
    ],
)
def test_the_extra_suits_the_driver_and_every_gpu(
    driver, install, capsys, version, gpus, extra, warning
):
    driver(version, gpus)
    assert install() == f"[{extra}]"
    said = capsys.readouterr().err
    assert warning in said and bool(said) == bool(warning)


@pytest.mark.parametrize("init", ["fail", "abort", "hang"])
def test_a_driver_that_does_not_start_still_gives_its_version(driver, monkeypatch, init):
    driver(13000, "70", init)
    if init == "hang":
        monkeypatch.setattr(cuda_extras, "_DRIVER_SECONDS", 2)
    assert cuda_extras.this_machine() == Machine(13, [])


def test_an_environment_never_gets_both_builds_of_cupy(driver, install):
    driver(13000, "90")
    assert install(having="cupy-cuda12x") == "[cuda12]"
    driver(13000, "110")
    with pytest.raises(SystemExit, match=r"has cupy-cuda12x.*cuda13 extra, in a new environment"):
        install()


def test_a_named_extra_overrides_the_choice(driver, install):
    driver(13000, "90")
    assert install("test", "cuda12", "--with-hip") == "[test,cuda12,hip]"


def test_aarch64_gets_no_hip_python(driver, install):
    driver(13000, "90")
    assert install("--with-hip") == "[cuda13,hip]"
    assert install("--with-hip", machine="aarch64") == "[cuda13]"


@pytest.mark.parametrize(
    ("version", "nvrtc", "gpus", "symptom", "remedy"),
    [
        (13, (13, 0), [90, 70], "13.0 is too new for sm_70: it starts at sm_75", "its cuda12"),
        (13, (12, 0), [110], "12.0 is too old for sm_110: it ends at sm_90", "its cuda13"),
        (12, (12, 0), [120], "12.0 is too old for sm_120", "its cuda12"),
        (13, (13, 0), [107], "13.0 does not compile for sm_107", "its cuda13"),
        (12, (13, 0), [90], "13.0 needs a newer driver", "its cuda12"),
        (12, (13, 0), [70], "for CUDA 12, and NVRTC 13.0 is too new for sm_70", "its cuda12"),
    ],
)
def test_a_mismatch_names_the_extra(monkeypatch, version, nvrtc, gpus, symptom, remedy):
    supported = {12: NVRTC_12_0, 13: NVRTC_13_0}
    monkeypatch.setattr(cuda_extras, "supported_architectures", supported.get)
    (message,) = cuda_mismatches(version, nvrtc, [f"sm_{gpu}" for gpu in gpus])
    assert symptom in message and remedy in message
    assert cuda_mismatches(13, nvrtc, ["sm_75", "sm_90"]) == []


def test_a_failed_start_is_blamed_on_the_extra_only_if_that_is_wrong(driver):
    driver(13000, "70")
    assert start_advice(12) == "see that nvidia-smi works"
    assert "its cuda12 extra" in start_advice(13)


def test_with_no_cupy_the_backend_names_the_extra(driver):
    if util.find_spec("cupy"):
        pytest.skip("CuPy is installed")
    driver(13000, "70")
    finished = dmabench("check", "--backend=cuda", "--only=one-element", env=os.environ)
    assert finished.returncode == 2 and "its cuda12 extra" in finished.stderr


def real_nvrtc(major):
    folder = os.environ.get("DMABENCH_TEST_NVRTC")
    if not folder:
        pytest.skip("DMABENCH_TEST_NVRTC is not set")
    (library,) = Path(folder).rglob(f"libnvrtc.so.{major}")
    return library


@pytest.mark.parametrize("major", [12, 13])
def test_what_we_expect_of_nvrtc_is_what_it_says(major):
    script = (
        f"import ctypes, runpy; ctypes.CDLL({str(real_nvrtc(major))!r});"
        f"print(runpy.run_path({cuda_extras.__file__!r})['supported_architectures']({major}))"
    )
    supported = ast.literal_eval(subprocess.check_output([sys.executable, "-c", script], text=True))
    known = sorted({*supported, *NVRTC_12_0, *NVRTC_13_0, 37, 101})
    assert [one for one in known if compiles(major, one)] == supported


def test_a_v100_with_the_real_nvrtc_13_is_sent_to_cuda12(driver, tmp_path):
    pytest.importorskip("rocm.bindings.hip", reason="hip-python is not installed")
    driver(13000, "70")
    variables = os.environ | {"LD_PRELOAD": str(real_nvrtc(13)), "DMABENCH_CACHE": str(tmp_path)}
    finished = dmabench("check", "--backend=hip-on-cuda", "--only=one-element", env=variables)
    assert finished.returncode == 2 and "cannot build a kernel" in finished.stderr
    assert "too new for sm_70" in finished.stderr and "its cuda12 extra" in finished.stderr
