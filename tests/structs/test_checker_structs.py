import shutil

import pytest
from layouts import KERNELS, complaints

from dmabench.backends.gate import GateArguments, GateFlags
from dmabench.measure.loads import LoadArguments
from dmabench.verify import structs

# These have no name in C++. They are checked as fields of Layout and AuditReport.
UNNAMED = ("LayoutAxis", "ByteCounter")
STRUCTS = {
    name: value
    for name, value in vars(structs).items()
    if isinstance(value, type) and value.__module__ == structs.__name__ and name not in UNNAMED
}


@pytest.mark.parametrize(
    ("step", "name"),
    [("write_noise", "MemoryCheck"), ("judge_tallies", "Audit"), ("be_neighbour", "Neighbour")],
)
def test_the_checkers_structs_match_the_headers(step, name):
    twins = STRUCTS | {"Arguments": structs.step_arguments(STRUCTS[name])}
    assert not complaints("check/check.cu", twins, {"STEP": step, "ARGUMENTS": name})


def test_the_loads_arguments_match():
    assert not complaints("loads/arguments.h", {"Arguments": LoadArguments})


def test_the_gates_arguments_match():
    assert not complaints("gate.cu", {"Arguments": GateArguments, "GateFlags": GateFlags})


@pytest.mark.parametrize(
    "changed",
    [
        pytest.param("i64 length, src_stride, dst_stride;", id="reordered"),
        pytest.param("i64 size, dst_stride, src_stride;", id="renamed"),
        pytest.param("i32 length; i64 dst_stride, src_stride;", id="resized"),
        pytest.param("u64 length; i64 dst_stride, src_stride;", id="unsigned"),
        pytest.param("i64 length, dst_stride, src_stride, more;", id="added"),
        pytest.param("i64 length, dst_stride, src_stride, more[0];", id="added-in-no-space"),
    ],
)
def test_a_changed_header_is_noticed(tmp_path, changed):
    shutil.copy(KERNELS / "portable.h", tmp_path)
    (tmp_path / "check").mkdir()
    header = (KERNELS / "check/oracle.h").read_text()
    (tmp_path / "check/oracle.h").write_text(
        header.replace("i64 length, dst_stride, src_stride;", changed)
    )
    errors = complaints("check/oracle.h", {"Layout": structs.Layout}, kernels=tmp_path)
    assert "<stdin>" in errors


def test_a_misspelt_field_is_refused():
    with pytest.raises(AttributeError, match="sead"):
        structs.Noise(sead=1)


@pytest.mark.parametrize("place", [0, 7, -4096])
def test_an_error_count_knows_its_first_place(place):
    assert structs.ErrorCount(count=1, from_far_away=structs.FAR_AWAY - place).first == place
