import pytest
from support import dmabench, pattern, results_of

import dmabench as package
from dmabench.errors import InputError
from dmabench.results.files import read_report


def file_with(folder, min_gbps):
    package.save(file := folder / "limited.toml", [pattern(shape=[4096], min_gbps=min_gbps)])
    assert package.load(file)[0].min_gbps == min_gbps
    return file


@pytest.mark.parametrize("command", ["bench", "devices"])
def test_a_slower_path_fails_and_keeps_its_time(tmp_path, command):
    words = [command, file_with(tmp_path, 1e6), "--backend=cpu", f"--json={tmp_path}/slow.json"]
    finished = dmabench(*words)
    assert finished.returncode == 1 and "too-slow" in finished.stdout
    for result in read_report(tmp_path / "slow.json").results[:2]:
        assert (result.verdict, [one.kind for one in result.findings]) == ("fail", ["too-slow"])
        assert result.gbps < 1e6


def test_a_quick_enough_path_and_an_untimed_case_pass(tmp_path):
    assert {one["verdict"] for one in results_of("bench", file_with(tmp_path, 1e-9))} == {"pass"}
    assert {one["verdict"] for one in results_of("check", file_with(tmp_path, 1e6))} == {"pass"}


@pytest.mark.parametrize("given", [-1, "40", True, [40], 1e400])
def test_it_must_be_a_speed(given):
    with pytest.raises(InputError, match=r"min_gbps|Infinity"):
        pattern(shape=[1], min_gbps=given)


def test_an_empty_pattern_has_no_speed_to_fall_short_of(tmp_path):
    package.save(file := tmp_path / "empty.toml", [pattern(shape=[0], min_gbps=1)])
    assert {one["verdict"] for one in results_of("bench", file)} == {"pass"}
