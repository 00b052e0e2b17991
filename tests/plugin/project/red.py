"""Each of these makes the engine leave bytes out, after a test in which it was right."""

import functools
import sys
import types
from unittest import mock

import helper
import mover
import numpy as np
import pytest

pytestmark = pytest.mark.dmabench("tiny.toml", only="first")


def test_green_before(dmabench_case):
    dmabench_case.check(mover.run)


def test_red_planner_though_a_worker_has_the_right_plan(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover, "plan", lambda size: size - 1)
    dmabench_case.check(mover.run)


def test_red_wrapped_in_place(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover, "run", functools.wraps(mover.run)(lambda job: None))
    dmabench_case.check(mover.run)


def test_red_variable_read_at_import(dmabench_case, monkeypatch):
    monkeypatch.setenv("MOVER_SHORT", "1")
    dmabench_case.check(mover.run)


def test_red_folder(dmabench_case, monkeypatch, tmp_path):
    (tmp_path / "short").touch()
    monkeypatch.chdir(tmp_path)
    dmabench_case.check("mover:run")


def test_red_search_path(dmabench_case, monkeypatch, tmp_path):
    (tmp_path / "lazy_helper.py").write_text("def move(dst, src): pass")
    monkeypatch.syspath_prepend(tmp_path)
    dmabench_case.check(mover.lazy)


def test_red_library_under_a_module_that_the_test_lacks(dmabench_case):
    assert "lazy_helper" not in sys.modules
    with mock.patch("numpy.copyto"):
        dmabench_case.check(mover.lazy)


def test_red_replaced_module(dmabench_case, monkeypatch):
    monkeypatch.setitem(sys.modules, "lazy_helper", types.SimpleNamespace(move=lambda *_: None))
    dmabench_case.check(mover.lazy)


def test_red_lazily_imported_helper(dmabench_case, monkeypatch):
    monkeypatch.setattr("lazy_helper.SHORT", 1)
    dmabench_case.check(mover.lazy)


def test_red_global_with_a_string(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover, "SHORT", 1)
    dmabench_case.check("mover.py:run")


def test_red_setter(dmabench_case, request):
    request.addfinalizer(lambda: mover.set_short(0))
    mover.set_short(1)
    dmabench_case.check(mover.run)


def test_red_item(dmabench_case, monkeypatch):
    monkeypatch.setitem(helper.SETTINGS, "short", 1)
    dmabench_case.check(mover.run)


def test_red_list(dmabench_case, request):
    request.addfinalizer(mover.TRIMS.clear)
    alias = mover.TRIMS
    alias += [1]
    dmabench_case.check(mover.run)


def test_red_array(dmabench_case, request):
    request.addfinalizer(lambda: mover.MARGINS.fill(0))
    mover.MARGINS[0] = 1
    dmabench_case.check(mover.run)


def test_red_class_attribute(dmabench_case):
    with mock.patch.object(mover.Mover, "short", 1):
        dmabench_case.check(mover.SHARED.run)


def test_red_library_function(dmabench_case, monkeypatch):
    monkeypatch.setattr(np, "copyto", lambda dst, src: None)
    dmabench_case.check(mover.run)


def test_red_inherited_library_method(dmabench_case, monkeypatch):
    monkeypatch.setattr(np.ma.MaskedArray, "byteswap", lambda array: 0)
    dmabench_case.check(mover.masked)


def test_red_native_function(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover.LIBC, "memcpy", lambda *_: None)
    dmabench_case.check(mover.native)


def test_red_global_with_a_computed_name(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover, "EXTRA_COPY", 1)
    dmabench_case.check(mover.by_name)


def test_red_autospec(dmabench_case):
    with mock.patch("helper.move", autospec=True):
        dmabench_case.check(mover.run)


def test_red_generated_wrapper(dmabench_case, monkeypatch):
    wrapper = functools.wraps(mover.run)(eval("lambda job: None", {}))
    monkeypatch.setattr(mover, "run", wrapper)
    dmabench_case.check(mover.run)


def test_red_class_of_an_instance(dmabench_case, monkeypatch):
    class Short(mover.Mover):
        short = 1

    monkeypatch.setattr(mover.SHARED, "__class__", Short)
    dmabench_case.check(mover.SHARED.run)


def test_red_patched_way_to_read_a_variable(dmabench_case):
    with mock.patch("os.environ.get", return_value="1"):
        dmabench_case.check(mover.by_variable)


def test_red_context_variable(dmabench_case, request):
    request.addfinalizer(functools.partial(mover.IN_CONTEXT.reset, mover.IN_CONTEXT.set(1)))
    dmabench_case.check(mover.by_holders)


def test_red_thread_local(dmabench_case, request):
    request.addfinalizer(vars(mover.IN_THREAD).clear)
    mover.set_thread_short(1)
    dmabench_case.check(mover.by_holders)


def test_red_native_number(dmabench_case, monkeypatch):
    monkeypatch.setattr(mover.IN_C, "value", 1)
    dmabench_case.check(mover.by_holders)


def test_red_item_of_a_chain_map(dmabench_case, monkeypatch):
    monkeypatch.setitem(mover.LAYERS, "short", 1)
    dmabench_case.check(mover.by_holders)


def test_green_after(dmabench_case):
    dmabench_case.check(mover.run)
    dmabench_case.check(mover.by_holders)
