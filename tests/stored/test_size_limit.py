import shlex
import subprocess

import pytest
from support import COMMAND, dmabench, entry, result_file

from dmabench.results import size_limit


@pytest.mark.parametrize(
    "words",
    [
        "compare /dev/zero good.json",
        "compare good.json huge.json",
        "compare cuda hip --results history",
        "fleet /dev/zero --expect 1",
        "fleet good.json huge.json --expect 2",
        "report /dev/zero -o page.html",
        "report huge.json good.json --expect 2 -o page.html",
        "report history -o page.html",
    ],
)
@pytest.mark.slow
def test_a_file_past_the_limit_is_one_line_and_exit_2(tmp_path, words):
    result_file(tmp_path / "good.json", [entry()])
    with (tmp_path / "huge.json").open("wb") as sparse:
        sparse.truncate(size_limit.MAX_FILE_BYTES + 1)
    (tmp_path / "history/box").mkdir(parents=True)
    (tmp_path / "history/box/machine.json").write_text("{}")
    (tmp_path / "history/box/run.json").symlink_to(tmp_path / "huge.json")
    finished = dmabench(*words.split(), cwd=tmp_path)
    assert (finished.returncode, finished.stderr.count("\n")) == (2, 1)
    assert finished.stderr.endswith(": is past the limit of 512 MiB for results\n")


def test_a_file_at_the_limit_is_read_whole(tmp_path, monkeypatch):
    content = bytes(range(256)) * 10_000
    monkeypatch.setattr(size_limit, "MAX_FILE_BYTES", len(content))
    (tmp_path / "file").write_bytes(content)
    assert size_limit.read_limited(tmp_path / "file") == content


@pytest.mark.parametrize("words", ["compare a.json", "fleet --expect 1"])
def test_a_pipe_is_read(tmp_path, words):
    place = {"host": "node", "rank": 0, "ranks": 1, "local_rank": 0, "job": None}
    entries = [entry(str(name), seconds=1) for name in range(500)]
    result_file(tmp_path / "a.json", entries, launcher=place)
    script = f"{shlex.join(COMMAND)} {words} <(cat a.json)"
    finished = subprocess.run(["bash", "-c", script], cwd=tmp_path, capture_output=True, timeout=60)
    assert (finished.returncode, finished.stderr) == (0, b"")
