"""Groups of made-up results on the real catalogue, whose causes are known."""

from dataclasses import replace
from random import Random

import pytest
from faulty_engines import is_misaligned_fill, reads_backwards

from dmabench.analysis.causes import causes_of, groups_of
from dmabench.patterns.catalogue import catalogue
from dmabench.patterns.indexed import indexed
from dmabench.patterns.layout import Layout
from dmabench.patterns.model import is_in_place, payload_bytes, sides, uses_host_memory
from dmabench.results import Finding, Result, Verdict

CATALOGUE = catalogue()
ABORT = (
    "the worker was killed by SIGABRT: [0 - 7f{:x}] 1.{} {{6}}{{gpu}}: {}; it had reached chunk 3"
)


def wrong(*kinds):
    findings = tuple(Finding(kind, "", "memory") for kind in kinds or ["wrong-data"])
    return Result("", "mine", Verdict.FAIL, findings=findings)


def crashed(reason):
    return Result("", "mine", Verdict.CRASHED, reason)


def groups(engine, patterns=CATALOGUE):
    """`engine` gives a pattern's result, or something false for a pass."""
    passed = Result("", "mine", Verdict.PASS)
    results = [replace(engine(one) or passed, pattern=one.name) for one in patterns]
    return [cause.group(results) for cause in causes_of(results, patterns)]


def names(test):
    return {one.name for one in CATALOGUE if test(one)}


def test_three_faults_with_one_symptom_are_told_apart():
    faults = {
        "a fill with an offset that is no multiple of its element in the destination": (
            is_misaligned_fill
        ),
        "a negative stride on an axis longer than 1 in the source": reads_backwards,
        "a payload of over 65,536 bytes": lambda one: payload_bytes(one) > 65536,
    }
    found = groups(lambda one: any(fault(one) for fault in faults.values()) and wrong())
    assert {group.common for group in found} == faults.keys()
    assert all(set(group.patterns) <= names(faults[group.common]) for group in found)


def test_an_engine_like_realm_on_a_gpu():
    rng = Random(1)

    def engine(one):
        layout = Layout(one)
        if uses_host_memory(one) or any(min([0, *own.moving]) < 0 for own in layout.sides):
            return Result("", "mine", Verdict.SKIPPED)
        if one.op == "fill":
            call = rng.choice(["cuEventQuery: misaligned address", "cuMemsetD32Async = 1"])
            reason = ABORT.format(rng.getrandbits(40), rng.randrange(999), call)
            return one.itemsize in (2, 4, 8, 16) and is_misaligned_fill(one) and crashed(reason)
        if not payload_bytes(one):
            return None
        if 0 in layout.src.moving:
            is_column = layout.src.moving[-1] == 0 and any(layout.src.moving)
            return crashed("the worker was killed by SIGFPE") if is_column else wrong()
        pairs = [own.strided for own in layout.sides if len(own.strided) == 2]
        if layout.src.order() == layout.dst.order() and any(b[0] % a[0] for a, b in pairs):
            return rng.choice([wrong(), wrong("wrong-data", "stray-write"), wrong("stray-write")])
        return None

    fills, uneven, columns, rows = groups(engine)
    assert fills.common.startswith("a fill with an offset that is no multiple of its element")
    assert "misaligned address" in fills.symptom and "7f" not in fills.symptom
    assert "an outer stride that is no multiple of the inner" in uneven.common
    assert {"gather-1b", "pack-pitched-15b"} <= set(uneven.patterns)
    assert columns.symptom == "crashed: killed by SIGFPE"
    assert rows.patterns == ("broadcast-rows", "broadcast-everything")
    assert "a zero stride" in rows.common and "a zero stride" in columns.common


def test_faults_of_index_lists_and_of_one_buffer_are_told_apart():
    def narrow(one):
        return one.src and one.src.indices and one.src.indices.in_use.stop > 1 << 16

    def engine(one):
        if any(side.indices and not side.indices.in_use for side in sides(one).values()):
            return crashed("IndexError")
        if is_in_place(one):
            return wrong("source-modified")
        return narrow(one) and wrong()

    assert {group.common for group in groups(engine, indexed())} == {
        "-1 at every place",
        "both sides in one buffer",
        "an index of over 65,536 in the source",
    }


def test_a_stale_table_points_to_the_earlier_pattern():
    tables = {}

    def engine(one):
        layout = [replace(side, indices=None) for side in sides(one).values()]
        lists = [side.indices for side in sides(one).values()]
        key = one.shape, one.itemsize, one.value, *layout
        return tables.setdefault(key, lists) != lists and wrong()

    (group,) = groups(engine, indexed())
    assert group.common == "all but the index lists of an earlier pattern"


def test_passing_cases_that_have_the_property_are_counted():
    wide = sorted(names(lambda one: one.itemsize > 16))
    spared = Random(0).sample(wide, 5)
    (group,) = groups(lambda one: one.itemsize > 16 and one.name not in spared and wrong())
    assert group.common == "elements of more than 16 bytes; also true of 5 cases that passed"


@pytest.mark.parametrize("count", [1, 2, 30])
def test_chance_failures_have_no_property(count):
    chosen = Random(count).sample(CATALOGUE, count)
    (group,) = groups(lambda one: one in chosen and wrong())
    assert group.common is None and len(group.patterns) == count


def test_a_source_files_folders_do_not_crowd_out_the_message():
    place = "/opt/build" + "/a-long-folder" * 12 + "/cuda_internal.cc(412)"
    reason = f"the worker was killed by SIGABRT: {place}: cuMemcpy3DAsync = 1 in {place}"
    (group,) = groups(lambda one: one.name == "sliding-window" and crashed(reason))
    assert "SIGABRT: cuda_internal.cc(412): cuMemcpy3DAsync = 1 in" in group.symptom


def test_numbers_do_not_split_a_symptom_but_words_and_paths_do():
    results = [
        crashed("RuntimeError: no kernel for (3,) at 0x7f00"),
        crashed("RuntimeError: no kernel for (4, 5) at 0x7fa0; in the engine's wait step"),
        crashed("RuntimeError: out of memory"),
        replace(crashed("RuntimeError: out of memory"), path="other"),
    ]
    assert [(group.cases, group.symptom) for group in groups_of(results)] == [
        ((0, 1), "crashed: RuntimeError: no kernel for (N) at ADDRESS"),
        ((2,), "crashed: RuntimeError: out of memory"),
        ((3,), "crashed: RuntimeError: out of memory"),
    ]
