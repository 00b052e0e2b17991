import pytest

from dmabench.backends import default_backend
from dmabench.backends.host import free_host_bytes
from dmabench.backends.kernel_cache import cached_binary, kernel_source


def machine(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(content)
    return root


@pytest.mark.parametrize(
    ("files", "backend"),
    [
        ({}, "cpu"),
        ({"dev/nvidia3": ""}, "cuda"),
        (
            {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x030200"},
            "cuda",
        ),
        (
            {"sys/bus/pci/devices/0/vendor": "0x10de\n", "sys/bus/pci/devices/0/class": "0x060400"},
            "cpu",
        ),
        ({"dev/kfd": ""}, "hip"),
    ],
)
def test_a_gpu_is_the_default_even_with_no_driver(tmp_path, files, backend):
    assert default_backend(machine(tmp_path, files)) == backend


def test_a_jobs_memory_limit_counts(tmp_path):
    files = {"proc/meminfo": "MemAvailable:  1000 kB\n", "proc/self/cgroup": "0::/job/step\n"}
    assert free_host_bytes(machine(tmp_path, files)) == 1_024_000
    for name, content in (("max", "5000"), ("current", "3000"), ("stat", "inactive_file 500\n")):
        files[f"sys/fs/cgroup/job/memory.{name}"] = content
    files["sys/fs/cgroup/job/step/memory.max"] = "max"
    assert free_host_bytes(machine(tmp_path, files)) == 2500


def test_the_disk_cache_is_by_source_and_compiler_and_survives_damage(tmp_path, monkeypatch):
    monkeypatch.setenv("DMABENCH_CACHE", str(tmp_path))
    compiled = []

    def binary(source, compiler):
        return cached_binary(source, compiler, lambda text: compiled.append(text) or text.encode())

    assert [binary("a", "1"), binary("a", "1"), binary("a", "2"), binary("b", "1")] == [
        b"a"
    ] * 3 + [b"b"]
    assert compiled == ["a", "a", "b"]
    for entry in tmp_path.iterdir():
        entry.write_bytes(entry.read_bytes()[:-1] + b"?")
    assert binary("a", "1") == b"a"
    monkeypatch.setenv("DMABENCH_CACHE", "/proc/unwritable")
    assert binary("c", "1") == b"c"


def test_kernel_source_is_one_text():
    source = kernel_source("fused/tiles.cu", {"ELEMENT": 4})
    assert source.startswith("#define ELEMENT 4\n") and "\n#include" not in source
    assert source.count("struct Layout {") == 1
