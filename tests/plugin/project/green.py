"""Right engines, and patches that they need or that cannot be carried."""

import functools
import os
import sys
import threading
import types
from pathlib import Path
from unittest import mock

import helper
import mover
import numpy as np
import pytest

pytestmark = pytest.mark.dmabench("tiny.toml", only="first")
os.environ["MOVER_GONE"] = "set by the test file"


def needs_each_change(job):
    import added_helper
    import lazy_helper

    assert os.environ["MOVER_SHORT"] == "2" and mover.SHORT_AT_IMPORT == 2
    assert "MOVER_GONE" not in os.environ and Path("here").exists() and added_helper.IS_HERE
    assert lazy_helper.SHORT == 3 and mover.Mover.short == 4 and mover.SHARED.own_short == 5
    assert not hasattr(mover, "EXTRA_COPY") and np.ptp() == 6 and np.trim_zeros(7) == 8
    mover.run(job, 2)  # the changes to its settings add up to -2


def test_green_with_each_kind_of_change(dmabench_case, monkeypatch, tmp_path, request):
    (tmp_path / "here").touch()
    (tmp_path / "added_helper.py").write_text("IS_HERE = True")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("MOVER_SHORT", "2")
    monkeypatch.delenv("MOVER_GONE")
    monkeypatch.setattr("lazy_helper.SHORT", 3)
    monkeypatch.setattr(mover.Mover, "short", 4)
    monkeypatch.setattr(mover.SHARED, "own_short", 5)
    monkeypatch.delattr(mover, "EXTRA_COPY")
    monkeypatch.setattr(mover, "SHORT", -1)
    monkeypatch.setitem(helper.SETTINGS, "short", -1)
    request.addfinalizer(mover.TRIMS.clear)
    mover.TRIMS.append(-2)
    real = np.copyto
    monkeypatch.setattr(np, "copyto", lambda dst, src: real(dst, src))
    with (
        mock.patch("numpy.ptp", return_value=6),
        mock.patch("numpy.trim_zeros", autospec=True, side_effect=lambda value: value + 1),
        mock.patch.object(helper, "move", wraps=helper.move),
    ):
        dmabench_case.check(needs_each_change)


def test_green_callables_and_their_red_twins(dmabench_case):
    def decorated(short):
        return lambda function: lambda job: function(job, short)

    def wrapped(short):
        @functools.wraps(mover.run)
        def wrapper(job):
            with lock:
                mover.native(job) if short == 0 else None

        return wrapper

    def local_instance(short):
        class Local(mover.Mover):
            def __call__(self, job):
                super().run(job)

        return Local(short)

    lock = mover.SHARED.lock
    for make in (
        lambda short: decorated(short)(mover.run),
        wrapped,
        lambda short: functools.partial(mover.run, short=short),
        lambda short: mover.Mover(short).run,
        mover.Mover,
        local_instance,
    ):
        dmabench_case.check(make(0))
        with pytest.raises(pytest.fail.Exception, match=": fail\n"):
            dmabench_case.check(make(1))


def test_green_after_the_test_has_called_the_engine(dmabench_case):
    buffer = np.zeros(64, np.uint8)
    mover.run(types.SimpleNamespace(pattern=dmabench_case.pattern, dst=buffer, src=buffer))
    assert mover.PLANS and mover._handle
    dmabench_case.check(mover.run)
    dmabench_case.check("mover.py:run")


def test_green_closure_that_holds_the_fixture(dmabench_case):
    dmabench_case.check(lambda job: job.pattern == dmabench_case.pattern and mover.run(job))


def test_green_autospec_that_calls_the_original(dmabench_case):
    with mock.patch("helper.move", autospec=True, side_effect=helper.move):
        dmabench_case.check(mover.run)


def test_red_poisoned_cache(dmabench_case, monkeypatch):
    monkeypatch.setitem(mover.PLANS, 64, (63, 0))
    monkeypatch.setattr(mover, "PID", 0)
    monkeypatch.setattr(os, "getpid", lambda: 0)
    dmabench_case.check(mover.run)


def test_red_name_imported_while_patched(dmabench_case, monkeypatch, tmp_path):
    source = "from mover import TRIMS, native\ndef run(job): TRIMS or native(job)"
    (tmp_path / "late.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(mover, "TRIMS", [1])
    import late

    del sys.modules["late"]
    dmabench_case.check(late.run)


def test_red_string_that_imports_a_patched_name(dmabench_case, monkeypatch, tmp_path):
    (tmp_path / "other.py").write_text("from mover import native as run")
    monkeypatch.setattr(mover, "native", lambda job: None)
    dmabench_case.check(f"{tmp_path}/other.py:run")


def test_refused_closure(dmabench_case):
    lock = threading.Lock()
    dmabench_case.check(lambda job: lock and mover.run(job))


def test_refused_patch(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover, "LOCK", threading.Lock())
    dmabench_case.check(mover.run)


def test_refused_patch_of_a_cache(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover, "_handle", threading.Lock())
    dmabench_case.check(mover.run)
