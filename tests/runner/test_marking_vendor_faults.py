"""A vendor's known fault is named in the results that it accounts for, and in no others."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from host_hip import environment
from support import BUILT_IN, document_of, pattern, require_backend, run_here

from dmabench.analysis.causes import groups_of
from dmabench.backends.allocation import host_bytes
from dmabench.faults import Fault
from dmabench.paths.relay import REUSE_MARK
from dmabench.patterns.sets import random_patterns_of
from dmabench.results import Environment, Verdict
from dmabench.runner import vendor_faults
from dmabench.runner.checked_path import CheckedPath
from dmabench.runner.requests import Case, Limits
from dmabench.runner.supervisor import Supervisor
from dmabench.runner.vendor_faults import vendor_faults_in

ROCM_6_3 = 60342134
FIRST_ROW, EARLY_REUSE, LATER_VALUE = "memset-first-row", "pool-early-reuse", "memset-later-value"
LOSES_ROWS = "hipMemset2DAsync first-row"
PINNED_FILL = Case(BUILT_IN["fill-pinned-1b"], "pitched")
RELAY = Case(BUILT_IN["from-pool-flat"], "pool-relay")


def supervisor_with(**settings):
    """On the tests' runtime. A worker keeps the variables that it was started with."""
    require_backend("emulated")
    with pytest.MonkeyPatch.context() as patch:
        for name, value in environment(**{"version": ROCM_6_3} | settings).items():
            patch.setenv(name, value)
        return Supervisor("hip", [], Limits())


@pytest.fixture(scope="module")
def losing_rows():
    with supervisor_with(fault=LOSES_ROWS) as supervisor:
        yield supervisor


def pinned_fills(count):
    for one in random_patterns_of(["catalogue", "indexed"], 1, count):
        if not one.src:
            yield replace(one, dst=replace(one.dst, memory="pinned"))


def assert_every_failure_is_recognised(supervisor, count):
    cases = [Case(one, "pitched", max_calls=cap) for one in pinned_fills(count) for cap in (9, 999)]
    failures = [result for result in map(supervisor.run, cases) if result.failed]
    assert {one.partial for one in failures} == {False, True}
    assert [one.pattern for one in failures if one.vendor_fault != FIRST_ROW] == []


def test_lost_rows_are_recognised_in_any_fill(losing_rows):
    assert_every_failure_is_recognised(losing_rows, 80)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"version": 70100000, "widths": "elements"}])
def test_lost_rows_are_recognised_in_many_fills(settings):
    with supervisor_with(fault=LOSES_ROWS, **settings) as supervisor:
        assert_every_failure_is_recognised(supervisor, 1000)


def test_a_known_fault_still_fails_and_says_what_it_is(losing_rows):
    result = losing_rows.run(PINNED_FILL)
    assert (result.verdict, result.vendor_fault, result.known) == ("fail", FIRST_ROW, False)
    assert "known fault of HIP 6.2 to 7.x" in result.explanation()[-1]
    assert "sets only its first row" in result.explanation()[-1]


@pytest.fixture
def fault_after(monkeypatch):
    """Names the vendor fault of a case on HIP 6.3, whose destination is damaged after a run.

    The damage is a function of the destination's bytes, and of those that it had before the run.
    """
    monkeypatch.setenv("HOST_HIP_VERSION", str(ROCM_6_3))
    run = CheckedPath.running

    def named(damage, case):
        @contextmanager
        def running(checked):
            checked.stream.synchronize()
            dst = host_bytes(checked.workspace.dst.address, checked.workspace.dst.size_bytes)
            before = dst.copy()
            with run(checked):
                yield
            checked.stream.synchronize()
            damage(dst, before)

        monkeypatch.setattr(CheckedPath, "running", running)
        result = run_here("emulated", case)
        assert result.verdict is Verdict.FAIL
        return result.vendor_fault

    return named


def setting(places, value):
    return lambda dst, _: np.put(dst, places, value)


def flipping(places, bits=4):
    return lambda dst, _: np.put(dst, places, dst[places] ^ bits)


def dropping(places):
    """As if the first were never written, and copies had spread it to the others."""
    return lambda dst, before: np.put(dst, places, before[places[0]])


def both(*damages):
    return lambda dst, before: [damage(dst, before) for damage in damages]


def test_the_case_the_symptom_and_the_runtime_must_all_match(fault_after, monkeypatch):
    rows = pattern(op="fill", shape=[4, 8], value="11", dst={"strides": [16, 1]})
    pinned = replace(rows, dst=replace(rows.dst, memory="pinned"))
    case, later_rows = Case(pinned, "pitched"), np.r_[16:24, 32:40, 48:56]
    lost = setting(later_rows, 0)
    assert fault_after(lost, case) == FIRST_ROW
    assert not fault_after(lost, replace(case, path="naive"))
    assert not fault_after(lost, replace(case, fault=Fault.DROPPED_TAIL))
    assert not fault_after(lost, replace(case, pattern=rows))
    assert not fault_after(setting(later_rows[:-1], 0), case)
    assert not fault_after(setting([7, *later_rows[:-1]], 0), case)
    assert not fault_after(both(lost, flipping([8])), case)  # a gap
    monkeypatch.setenv("HOST_HIP_VERSION", "60100000")
    assert not fault_after(lost, case)


def test_early_reuse_must_account_for_every_wrong_byte(fault_after):
    case = Case(pattern(shape=[5 << 20]), "pool-relay")  # more than is read back at a time
    marked = setting(np.arange(5 << 20), REUSE_MARK)
    assert fault_after(marked, case) == EARLY_REUSE
    assert fault_after(setting(range(4096, 8192), REUSE_MARK), case) == EARLY_REUSE
    assert not fault_after(both(marked, flipping([-1], 0x3C)), case)
    assert not fault_after(lambda dst, _: np.putmask(dst, dst == REUSE_MARK ^ 8, REUSE_MARK), case)


def test_early_reuse_is_recognised_in_one_byte_that_is_one_bit_from_the_mark(
    fault_after, monkeypatch
):
    case, right = Case(pattern(shape=[1]), "pool-relay"), []
    fault_after(lambda dst, _: right.append(int(dst[0])) or np.put(dst, 0, ~dst[0]), case)
    monkeypatch.setattr(vendor_faults, "REUSE_MARK", right[0] ^ 1)
    assert fault_after(setting(0, right[0] ^ 1), case) == EARLY_REUSE


def test_a_mark_from_an_earlier_run_is_not_left_in_the_pool(monkeypatch):
    def free_in_order(stream, address):
        stream.synchronize()
        freed.append(bytes(host_bytes(address, 4096)))
        free(stream, address)

    require_backend("emulated")
    from dmabench.backends.hip import HipStream

    freed, free = [], HipStream.free_in_order
    monkeypatch.setattr(HipStream, "free_in_order", free_in_order)
    assert run_here("emulated", RELAY).verdict is Verdict.PASS
    assert freed and bytes([REUSE_MARK]) * 4096 not in freed


@pytest.mark.parametrize(
    ("fault", "case", "named"),
    [
        ("hipFreeAsync early", RELAY, EARLY_REUSE),
        ("hipStreamWaitEvent 0 1", RELAY, None),
        ("hipMemset2DAsync 0", PINNED_FILL, None),
    ],
)
def test_another_fault_in_the_same_case_is_not_excused(fault, case, named):
    with supervisor_with(fault=fault) as supervisor:
        result = supervisor.run(case)
    assert (result.verdict, result.vendor_fault) == ("fail", named)


def fill_of(shape, value, strides):
    keys = {"shape": shape, "itemsize": len(value) // 2, "dst": {"strides": strides}}
    return Case(pattern(op="fill", value=value, **keys), "pitched")


def test_only_a_few_whole_memsets_in_a_long_queue_are_put_down_to_the_race(fault_after):
    case = fill_of([300, 2, 2, 4], "1122334455", [121, 53, 23, 5])

    def reach(position, byte):
        """Where the memset for that byte of the value, and the copies after it, write."""
        offsets = [53 * plane + 23 * row + 5 * k for plane, row, k in np.ndindex(2, 2, 4)]
        return 121 * position + byte + np.array(offsets)

    one, another = reach(170, 1), reach(238, 4)
    raced = both(setting(one, 0x44), setting(another, 0x9F))  # a value, and a kernel's argument
    assert fault_after(raced, case) == LATER_VALUE
    assert fault_after(setting(one, 0x23), case) == LATER_VALUE  # one bit away, but in all
    assert not fault_after(both(raced, flipping([-1])), case)
    assert not fault_after(flipping(121 * np.arange(len(one))), case)  # as many, but scattered
    assert not fault_after(both(raced, setting(another[-1], 0x60)), case)  # not one value
    assert not fault_after(dropping(one), case)
    assert not fault_after(setting([reach(k, 1) for k in range(7)], 0x44), case)  # too many
    assert not fault_after(
        setting(one, 0x44), fill_of([180, 2, 2, 4], "1122334455", [121, 53, 23, 5])
    )


def test_where_a_memset_reaches_one_byte_a_flipped_bit_is_not_the_race(fault_after):
    case = fill_of([1], (bytes(range(251)) * 9)[:2000].hex(), [2000])
    raced = flipping([100, 441, 782], 0x66)
    assert fault_after(raced, case) == LATER_VALUE
    assert not fault_after(both(raced, flipping([1500])), case)
    assert not fault_after(dropping([100]), case)


def test_a_fill_whose_only_memset_is_wrong_is_not_the_race(fault_after):
    case = fill_of([1500, 2, 4], "1122", [23, 10, 2])  # one memset, and 1,501 copies
    payload = [23 * plane + 10 * row + byte for plane, row, byte in np.ndindex(1500, 2, 8)]
    assert not fault_after(setting(payload, 0), case)


@pytest.mark.parametrize(
    ("backend", "runtime", "names"),
    [
        ("hip", "HIP 6.1", [EARLY_REUSE, LATER_VALUE]),
        ("hip", "HIP 6.3", [FIRST_ROW, EARLY_REUSE, LATER_VALUE]),
        ("hip", "HIP 7.15", [FIRST_ROW, EARLY_REUSE]),
        ("hip", "HIP 8.0", []),
        ("hip-on-cuda", "HIP 7.1", []),
        ("cpu", None, []),
    ],
)
def test_the_releases_of_each_fault(backend, runtime, names):
    faults = vendor_faults_in(Environment(backend=backend, runtime=runtime))
    assert [fault.name for fault in faults] == names


def test_fuzz_goes_on_past_it_and_still_exits_1(tmp_path):
    require_backend("emulated")
    words = ["fuzz", "--backend=hip", "--path=pitched", "--seed=1", "--only=fuzz-1-5[23]"]
    env = environment(version=ROCM_6_3, fault=LOSES_ROWS)
    document = document_of(*words, status=1, env=env, cwd=tmp_path)
    marks = [result["vendor_fault"] for result in document["results"]]
    assert marks == [FIRST_ROW, None]
    (group,) = document["groups"]
    assert group["symptom"] == f"fail: wrong-data, the known fault {FIRST_ROW}"


def test_a_new_failure_with_the_same_finding_is_in_another_group(losing_rows):
    known = losing_rows.run(PINNED_FILL)
    groups = groups_of([known, replace(known, pattern="other", vendor_fault=None)])
    assert [group.patterns for group in groups] == [(known.pattern,), ("other",)]
