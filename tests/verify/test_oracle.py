"""The oracle is held to brute force, and the memory rules to direct tampering."""

from contextlib import ExitStack
from itertools import pairwise, product

import numpy as np
import pytest
from support import BUILT_IN, device_of, is_small, pattern

from dmabench.backends.allocation import host_bytes
from dmabench.patterns.model import buffer_bytes, sides
from dmabench.patterns.randomised import random_pattern
from dmabench.plan.transfer import transfer_of
from dmabench.verify.buffers import GUARD_BYTES
from dmabench.verify.checker import Checker
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Omitted, Oracle
from dmabench.verify.runs import Run
from dmabench.verify.sampled_gaps import MARGIN_BYTES, ranges_near_payload

SMALL = [one for one in (random_pattern(7, number) for number in range(400)) if is_small(one)]


def view(one, side, flat):
    if 0 in one.shape:
        return np.empty((*one.shape, one.itemsize), flat.dtype)
    strides = [stride * flat.itemsize for stride in (*side.strides, 1)]
    return np.ndarray(
        (*one.shape, one.itemsize), flat.dtype, flat, side.offset * flat.itemsize, strides
    )


def do_with_numpy(one, workspace):
    source = view(one, one.src, workspace.src.array()) if one.src else list(one.value)
    view(one, one.dst, workspace.dst.array())[...] = source


@pytest.fixture
def owner():
    with ExitStack() as stack:
        yield stack


def prepared(one, owner, backend="cpu", run=Run.FIRST):
    stream = owner.enter_context(owner.enter_context(device_of(backend)).new_stream())
    workspace = Workspace(owner.enter_context(Checker(stream)), Oracle(one), owner)
    workspace.prepare(run)
    workspace.reset(Omitted())
    return workspace


def test_chunks_tile_the_bytes_that_numpy_addresses():
    for one in SMALL:
        oracle, transfer = Oracle(one), transfer_of(one)
        assert oracle.chunks == transfer.chunks
        offsets = {
            key: view(one, side, np.arange(buffer_bytes(one, side))).ravel()
            for key, side in sides(one).items()
        }
        order = np.argsort(offsets["dst"])
        starts = np.array([oracle.offsets(chunk) for chunk in range(oracle.chunks)]).reshape(-1, 2)
        for key, column in zip(("dst", "src"), starts.T, strict=True):
            if key in offsets:
                claimed = (column[:, None] + np.arange(oracle.chunk_bytes)).ravel()
                assert np.array_equal(claimed, offsets[key][order]), one


@pytest.mark.parametrize("run", Run)
def test_numpys_result_passes_and_every_byte_started_out_different(run):
    for one in [*SMALL, BUILT_IN["fill-value-every-byte"], BUILT_IN["fill-value-zero"]]:
        with ExitStack() as owner:
            workspace = prepared(one, owner, run=run)
            before = view(one, one.dst, workspace.dst.array()).copy()
            do_with_numpy(one, workspace)
            assert workspace.findings(Omitted()) == [], one
            assert (view(one, one.dst, workspace.dst.array()) != before).all(), one


@pytest.mark.parametrize("backend", ["cpu", "emulated", "cuda"])
def test_any_one_changed_byte_is_found_and_placed(owner, backend):
    one = pattern(shape=[3, 21], src={"strides": [40, 1]}, dst={"strides": [30, 1], "offset": 5})
    workspace = prepared(one, owner, backend)
    stream, dst, src = workspace.checker.stream, workspace.dst.address, workspace.src.address
    for row in range(3):
        stream.write(dst + 5 + 30 * row, stream.read(src + 40 * row, 21))
    assert workspace.findings(Omitted()) == []

    far = [-GUARD_BYTES, 256 + GUARD_BYTES - 1]
    for base, offset in [(b, k) for b in (dst, src) for k in [*range(-2, 103, 3), *far]]:
        (right,) = stream.read(base + offset, 1)
        stream.write(base + offset, bytes([right ^ 1]))
        (finding,) = workspace.findings(Omitted())
        stream.write(base + offset, bytes([right]))
        in_payload = 5 <= offset < 86 and (offset - 5) % 30 < 21
        kind = "source-modified" if base == src else "wrong-data" if in_payload else "stray-write"
        assert (finding.kind, finding.offset) == (kind, offset)
        assert (finding.expected, finding.actual) == (right, right ^ 1)
        if kind == "wrong-data":
            assert (finding.chunk, finding.index) == ((offset - 5) // 30, ((offset - 5) // 30, 0))


def test_the_source_has_no_short_period_and_never_looks_like_a_gap(owner):
    workspace = prepared(pattern(shape=[1 << 20]), owner)
    source, gaps = (
        workspace.src.array(),
        host_bytes(workspace.dst.address - GUARD_BYTES, GUARD_BYTES),
    )
    assert len(np.unique(source.view("u8"))) == len(source) // 8
    assert len(set(source.tolist())) == 240 and not set(source.tolist()) & set(gaps.tolist())


@pytest.mark.parametrize("run", Run)
def test_no_run_has_a_source_byte_that_could_pass_for_a_gap(owner, run):
    workspace = prepared(pattern(shape=[1 << 18]), owner, run=run)
    assert not set(workspace.src.array().tolist()) & set(workspace.dst.array().tolist())


@pytest.mark.parametrize("stride", [1, 2, 3, 8, 64, 512, 513, 1024])
@pytest.mark.parametrize("fewest", [False, True])
def test_any_16_kib_of_the_source_meet_every_byte_value(owner, stride, fewest):
    one = pattern(shape=[16 << 10], src={"strides": [stride]})
    workspace, met = prepared(one, owner), set()
    for run in (Run.FIRST, *workspace.later_runs(fewest)):
        workspace.prepare(run)
        met |= set(workspace.src.array()[::stride].tolist())
    assert len(met) == 256


def test_each_run_has_new_data_and_aligned_buffers_of_which_the_later_ones_move(owner):
    workspace, seen = prepared(pattern(shape=[4096]), owner), {}
    for run in (Run.FIRST, *workspace.later_runs()):
        workspace.prepare(run)
        seen[workspace.src.array().tobytes()] = workspace.dst.address, workspace.src.address
    assert len(seen) == 4
    for addresses in zip(*seen.values(), strict=True):
        assert len(set(addresses)) == 3 and not any(address % 256 for address in addresses)


@pytest.mark.parametrize("strides", [[1 << 31, 100, 1], [-(1 << 31), 1 << 29, -1], [7, 1 << 32, 0]])
def test_sampled_ranges_hold_the_payload_with_its_margin(strides):
    shape = (3, 4, 50)
    one = pattern(shape=shape, src={"strides": strides, "offset": (1 << 32) + 77})
    ranges = ranges_near_payload(one, one.src)
    assert all(before.stop < after.start for before, after in pairwise(ranges))
    assert sum(map(len, ranges)) < 32 * MARGIN_BYTES
    for index in product(*map(range, shape)):
        offset = one.src.offset + int(np.dot(index, strides))
        (part,) = (part for part in ranges if offset in part)
        assert offset - MARGIN_BYTES in part and offset + MARGIN_BYTES - 8 in part


def test_a_buffer_that_is_small_or_mostly_payload_is_never_sampled():
    for keys in ({"shape": [1 << 32]}, {"shape": [2, 1], "dst": {"strides": [1 << 29, 1]}}):
        one = pattern(**keys)
        assert ranges_near_payload(one, one.dst) is None
