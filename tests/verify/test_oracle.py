"""The oracle is held to brute force, and the memory rules to direct tampering."""

from contextlib import ExitStack

import numpy as np
import pytest
from support import BUILT_IN, ROOT, pattern, require_backend

from dmabench.backends import open_backend
from dmabench.backends.base import host_bytes
from dmabench.patterns.model import buffer_bytes, sides
from dmabench.patterns.randomised import random_pattern
from dmabench.plan.transfer import transfer_of
from dmabench.verify.buffers import GUARD_BYTES
from dmabench.verify.memory import Workspace
from dmabench.verify.oracle import Omitted, Oracle

SMALL = [
    one
    for one in (random_pattern(7, number) for number in range(400))
    if all(buffer_bytes(one, side) < 1 << 22 for side in sides(one).values())
]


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


def prepared(one, owner, backend="cpu"):
    workspace = Workspace(open_backend(require_backend(backend)), Oracle(one), owner)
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


def test_numpys_result_passes_and_every_byte_started_out_different():
    for one in [*SMALL, BUILT_IN["fill-value-every-byte"], BUILT_IN["fill-value-zero"]]:
        with ExitStack() as owner:
            workspace = prepared(one, owner)
            before = view(one, one.dst, workspace.dst.array()).copy()
            do_with_numpy(one, workspace)
            assert workspace.findings(Omitted()) == [], one
            assert (view(one, one.dst, workspace.dst.array()) != before).all(), one


@pytest.mark.parametrize("backend", ["cpu", "emulated", "cuda"])
def test_any_one_changed_byte_is_found_and_placed(owner, backend):
    one = pattern(shape=[3, 21], src={"strides": [40, 1]}, dst={"strides": [30, 1], "offset": 5})
    workspace = prepared(one, owner, backend)
    device, dst, src = workspace.dst.backend, workspace.dst.address, workspace.src.address
    for row in range(3):
        device.write(dst + 5 + 30 * row, device.read(src + 40 * row, 21))
    assert workspace.findings(Omitted()) == []

    far = [-GUARD_BYTES, 256 + GUARD_BYTES - 1]
    for base, offset in [(b, k) for b in (dst, src) for k in [*range(-2, 103, 3), *far]]:
        (right,) = device.read(base + offset, 1)
        device.write(base + offset, bytes([right ^ 1]))
        (finding,) = workspace.findings(Omitted())
        device.write(base + offset, bytes([right]))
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


def test_the_checker_imports_no_plan_and_no_path():
    sources = "\n".join(file.read_text() for file in (ROOT / "dmabench/verify").glob("*.py"))
    assert "dmabench.patterns" in sources
    assert "dmabench.plan" not in sources and "dmabench.paths" not in sources
