import ctypes

import pytest
from layouts import complaints
from support import BUILT_IN, planned_together

from dmabench.patterns.model import Pattern, Side
from dmabench.plan.device import (
    elements,
    gather,
    interleave,
    launch,
    many,
    rows,
    tiles,
    transpose,
    walk,
)
from dmabench.plan.device.choice import plan_kernel
from dmabench.plan.device.launch import ArgumentsHead, Build
from dmabench.plan.device.tile_banks import ElementAxis
from dmabench.plan.device.tile_shapes import StripAxis
from dmabench.plan.legs import request_of, transfer_for
from dmabench.plan.transfer import Axis, transfer_of
from dmabench.plan.tuning import H200

# A pattern for each form that a Plan takes: its source, and its FILL and SPLICE.
VARIANTS = {
    "size-copy-4096": ("elements.cu", 0, None),
    "size-fill-4096": ("elements.cu", 1, None),
    "odd-pitch-upload": ("rows.cu", rows.Fill.NONE, 0),
    "pack-pitched-37b": ("rows.cu", rows.Fill.NONE, 1),
    "unaligned-tail": ("rows.cu", rows.Fill.FROM_ARGUMENTS, 0),
    "item-fill-237": ("rows.cu", rows.Fill.FROM_SOURCE, 0),
    "pack-6b": ("gather.cu", None, None),
    "split-3x1b-1040": ("interleave.cu", None, None),
    "transpose-3d-odd-4b": ("tiles.cu", None, None),
    "transpose-aligned-4b": ("transpose.cu", None, None),
}


def plan_type(plan):
    indices = walk.WIDE if plan.defines["WIDE"] else walk.NARROW
    indexed = "INDEXED" in plan.defines
    match plan.source:
        case "elements.cu":
            return elements.plan_type(indices, bool(plan.defines["FILL"]), indexed)
        case "rows.cu":
            fill = rows.Fill(plan.defines["FILL"])
            return rows.plan_type(indices, bool(plan.defines["SPLICE"]), fill, indexed)
        case "many.cu":
            return many.TablePlan if plan.table else many.Plan
    modules = {"gather": gather, "interleave": interleave, "tiles": tiles, "transpose": transpose}
    return modules[plan.source.removesuffix(".cu")].plan_type(indices)


def arguments_type(plan_type):
    class Arguments(ctypes.Structure):
        _fields_ = (*ArgumentsHead._fields_, ("plan", plan_type))

    return Arguments


def planned(name):
    return plan_kernel(transfer_of(BUILT_IN[name]), H200)


def assert_layout(plan, build=Build.TIMED):
    arguments = arguments_type(plan_type(plan))
    assert len(plan.fields) == ctypes.sizeof(plan_type(plan))
    assert len(plan.arguments()) == ctypes.sizeof(arguments)
    assert arguments.from_buffer_copy(plan.arguments()).blocks == plan.blocks
    assert plan.arguments()[arguments.plan.offset :].startswith(plan.fields)
    defines = {**plan.defines, "BUILD": build}
    assert not complaints(f"fused/{plan.source}", {"Arguments": arguments}, defines)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize("name", VARIANTS)
def test_a_familys_arguments_match_its_source(monkeypatch, name, wide):
    if wide:
        monkeypatch.setattr(launch, "_NARROW_LIMIT", 0)
    plan = planned(name)
    assert (plan.source, plan.defines.get("FILL"), plan.defines.get("SPLICE")) == VARIANTS[name]
    assert plan.defines["WIDE"] == wide
    assert_layout(plan)


@pytest.mark.parametrize("wide", [False, True])
@pytest.mark.parametrize(("offset", "source"), [(0, "elements.cu"), (3, "rows.cu")])
def test_an_indexed_plan_begins_with_its_lists(monkeypatch, offset, source, wide):
    if wide:
        monkeypatch.setattr(launch, "_NARROW_LIMIT", 0)
    dst = Side((256, 1), offset, indices=[4, 1])
    one = Pattern("fill", "fill", (2, 256), 1, dst, value=b"x")
    plan = plan_kernel(transfer_for(request_of(one)), H200)
    assert (plan.source, plan.defines["WIDE"]) == (source, wide)
    assert_layout(plan)
    # Launch::with_lists sets the fifth and sixth words.
    assert arguments_type(plan_type(plan)).plan.offset + plan_type(plan).lists.offset == 4 * 8


@pytest.mark.parametrize("build", Build)
def test_the_arguments_of_many_copies_match_in_every_build(build):
    assert_layout(planned_together([transfer_of(BUILT_IN["size-copy-4096"])]), build)


def test_the_table_of_many_copies_matches():
    plan = planned_together([transfer_of(BUILT_IN["size-copy-4096"])] * (many.MAX_COPIES + 1))
    assert plan.table and many.TablePlan.table.offset == 0
    assert_layout(plan)


def strides_of(axis_type, prefix=""):
    """A Walk has one sum for each field after the length."""
    names = (name.removesuffix("_stride").upper() for name in axis_type._fields[1:])
    return {prefix + name: k for k, name in enumerate(names)}


@pytest.mark.parametrize(
    ("name", "constants"),
    [
        (
            "odd-pitch-upload",
            {f"BUILD_{build.name}": build for build in Build}
            | {f"FILL_{fill.name}": fill for fill in rows.Fill}
            | {"SECTOR_BYTES": launch.SECTOR_BYTES, "MAX_SHARED_BYTES": launch.MAX_SHARED_BYTES},
        ),
        (
            "transpose-3d-odd-4b",
            strides_of(Axis)
            | strides_of(StripAxis, "STRIP_")
            | strides_of(ElementAxis, "ELEMENT_")
            | {"SECTOR_MASK": launch.SECTOR_BYTES - 1},
        ),
    ],
)
def test_a_name_has_the_same_number_in_the_kernel(name, constants):
    plan = planned(name)
    defines = {**plan.defines, "BUILD": Build.TIMED}
    assert not complaints(f"fused/{plan.source}", {}, defines, constants=constants)
