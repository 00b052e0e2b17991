"""The oracle and its rules for index lists and for one buffer, held to brute force."""

from contextlib import ExitStack
from random import Random

import numpy as np
import pytest
from brute_force import byte_offsets, small_patterns
from support import device_of

from dmabench._native import ABSENT, SharedProgress
from dmabench.patterns.model import Pattern, Side, buffer_bytes, is_in_place, is_indexed
from dmabench.verify import structs
from dmabench.verify.audit import Auditor
from dmabench.verify.checker import Checker, GpuSite
from dmabench.verify.ledger import ledger_findings, open_ledger
from dmabench.verify.memory import Workspace
from dmabench.verify.neighbour import watched_offsets
from dmabench.verify.oracle import Omitted, Oracle
from dmabench.verify.runs import Run
from dmabench.verify.sampled_gaps import MARGIN_BYTES, ranges_near_payload

SMALL = small_patterns(150)
BACKENDS = {"cpu": SMALL, "emulated": SMALL[:12], "cuda": SMALL}


@pytest.fixture
def checker(request):
    backend = getattr(request, "param", "cpu")
    with device_of(backend) as device, device.new_stream() as stream, Checker(stream) as checker:
        checker.patterns = BACKENDS[backend]
        yield checker


def chunks_in_turns(one):
    """Each chunk's offsets on both sides: entry by entry, and by destination within each."""
    oracle, dst = Oracle(one), byte_offsets(one, one.dst)
    if not dst.size:
        return []
    src = byte_offsets(one, one.src) if one.src else np.zeros_like(dst)
    dst, src = (side.reshape(len(dst) if is_indexed(one) else 1, -1) for side in (dst, src))
    starts = np.argsort(dst)[:, :: oracle.chunk_bytes]
    both = (np.take_along_axis(side, starts, 1).ravel().tolist() for side in (dst, src))
    return list(zip(*both, strict=True))


def contents(checker, buffer):
    held = checker.stream.read(buffer.address, buffer.size_bytes) if buffer.size_bytes else b""
    return np.frombuffer(bytearray(held), np.uint8)


def done(checker, one, owner, run=Run.FIRST, places=slice(None)):
    """A workspace in which brute force has moved those of the places."""
    workspace = Workspace(checker, Oracle(one), owner)
    workspace.prepare(run)
    workspace.reset(Omitted())
    assert not workspace.is_destination_written(Omitted())
    dst, written = contents(checker, workspace.dst), byte_offsets(one, one.dst)[places]
    moved = list(one.value or b"")
    if one.src:
        moved = contents(checker, workspace.src)[byte_offsets(one, one.src)[places]]
    assert (dst[written] != moved).all()
    dst[written] = moved
    if len(dst):
        checker.stream.write(workspace.dst.address, dst.tobytes())
    return workspace


def test_chunks_tile_the_bytes_that_brute_force_addresses():
    for one in SMALL:
        oracle, dst = Oracle(one), byte_offsets(one, one.dst).ravel()
        starts = np.array([oracle.offsets(k) for k in range(oracle.chunks)], int).reshape(-1, 2)
        claimed = (starts[:, :, None] + np.arange(oracle.chunk_bytes)).transpose(1, 0, 2)
        assert claimed[0].ravel().tolist() == sorted(dst), one
        if one.src:
            src = byte_offsets(one, one.src).ravel()
            assert np.array_equal(claimed[1].ravel(), src[np.argsort(dst)]), one


def test_the_bytes_that_are_read_are_known_and_no_neighbour_writes_them():
    for one in filter(is_in_place, SMALL):
        oracle, read = Oracle(one), set(byte_offsets(one, one.src).ravel())
        offsets = range(-1, min(buffer_bytes(one, one.src), 400) + 1)
        assert set(filter(oracle.is_read, offsets)) == read & set(offsets), one
        taken = read | set(byte_offsets(one, one.dst).ravel())
        assert taken.isdisjoint(watched_offsets(oracle)), one


@pytest.mark.parametrize("checker", BACKENDS, indirect=True)
def test_the_right_result_passes_and_any_changed_byte_is_found_and_named(checker):
    rng, stream = Random(1), checker.stream
    for one in checker.patterns:
        with ExitStack() as owner:
            workspace = done(checker, one, owner, rng.choice(list(Run)))
            assert workspace.findings(Omitted()) == [], one
            written = set(byte_offsets(one, one.dst).ravel().tolist())
            read = set(byte_offsets(one, one.src).ravel().tolist()) if is_in_place(one) else set()
            gaps = set(range(workspace.dst.size_bytes)) - written - read
            kinds = {"wrong-data": written, "source-modified": read, "stray-write": gaps}
            for kind, offsets in kinds.items():
                for offset in rng.sample(sorted(offsets), min(len(offsets), 1)):
                    (right,) = stream.read(address := workspace.dst.address + offset, 1)
                    stream.write(address, bytes([right ^ 1]))
                    (found,) = workspace.findings(Omitted())
                    stream.write(address, bytes([right]))
                    assert (found.kind, found.offset, found.expected) == (kind, offset, right), one


@pytest.mark.parametrize("checker", BACKENDS, indirect=True)
def test_a_partial_run_leaves_out_the_middle_of_the_lists(checker):
    for one in filter(is_indexed, checker.patterns):
        if (entries := len(byte_offsets(one, one.dst))) < 3:
            continue
        each = Oracle(one).chunks // entries
        with ExitStack() as owner:
            workspace = done(checker, one, owner, places=[0, -1])
            assert workspace.findings(Omitted(each, (entries - 1) * each)) == [], one
            assert workspace.findings(Omitted(each + 1, (entries - 1) * each)), one
            assert workspace.findings(Omitted(each - 1, (entries - 1) * each)), one


def judged(one, rows, omitted=None):
    oracle, progress = Oracle(one), SharedProgress()
    ledger = open_ledger(progress, Oracle(one), omitted or Omitted())
    for dst, src in rows:
        src = src if one.src else ABSENT
        ledger.record(dst, src, oracle.chunk_bytes, 1, 0, 0, 1, 0, 0, ABSENT, ABSENT, b"")
    ledger.finish(False)
    return [(found.kind, found.offset) for found in ledger_findings(progress, oracle)]


def test_the_ledger_takes_any_order_and_places_what_is_wrong():
    rng = Random(2)
    for one in SMALL:
        rows = chunks_in_turns(one)
        assert judged(one, rng.sample(rows, len(rows))) == [], one
        if not rows:
            continue
        k = rng.randrange(len(rows))
        others, (dst, src) = rows[:k] + rows[k + 1 :], rows[k]
        assert judged(one, others) == [("missing", dst)], one
        assert judged(one, others, Omitted(k, k + 1)) == [], one
        assert judged(one, rows, Omitted(k, k + 1)) == [("dst-offset", dst)], one
        assert judged(one, [*rows, rows[k]]) == [("duplicate", dst)], one
        if one.src:
            assert judged(one, [*others, (dst, src + 1)]) == [("src-offset", dst)], one


@pytest.mark.parametrize("power", [1, 4, 0.25])
def test_each_entry_of_a_long_list_is_found_however_the_indices_are_spread(power):
    rng = np.random.default_rng(1)
    indices = rng.permutation(np.unique((rng.random(3000) ** power * 1e6).astype(int)))
    one = Pattern("p", "copy", (len(indices),), 4, Side((8,), indices=indices), Side((4,)))
    rows = chunks_in_turns(one)[::-1]  # in the lists' order, the ledger would not search
    assert judged(one, rows) == []
    for gap in (8 * int(index) + 4 for index in (indices.min(), indices[0], indices.max())):
        assert judged(one, [*rows, (gap, 0)]) == [("dst-offset", gap)]


@pytest.mark.parametrize("checker", ["emulated", "cuda"], indirect=True)
def test_a_device_kernel_is_given_only_the_devices_memory(checker, monkeypatch):
    """The tests' runtime would read a host pointer as gladly as any other."""
    pointers, launch = [], GpuSite.launch

    def spy(site, step, arguments, items):
        if isinstance(arguments, structs.TableCheck):
            given = [arguments.table, arguments.original, arguments.changed]
        else:
            given = [arguments.layout.listed] if arguments.layout.rank else []
        pointers.extend((step, checker.stream.device.memory_kind(one)) for one in given)
        return launch(site, step, arguments, items)

    monkeypatch.setattr(GpuSite, "launch", spy)
    one = Pattern("p", "copy", (3,), 8, Side((8,), indices=[4, 0, 2]), Side((8,)))
    with ExitStack() as owner:
        assert done(checker, one, owner).findings(Omitted()) == []
        assert Auditor(checker.gpu, Oracle(one), owner).findings(lambda window: None)
    assert {kind for _, kind in pointers} == {"device"}
    assert {"compare_memory", "compare_table", "judge_tallies"} <= {step for step, _ in pointers}


@pytest.mark.parametrize("checker", BACKENDS, indirect=True)
def test_each_table_holds_its_list_and_a_change_in_or_before_it_is_found(checker):
    dst, src = Side((8,), indices=[4, -1, 2]), Side((8,), indices=[1, 1, 0])
    with ExitStack() as owner:
        workspace = done(checker, Pattern("p", "copy", (3,), 8, dst, src), owner)
        tables, stream = workspace.index_tables, checker.stream
        for table, side in ((tables.dst, dst), (tables.src, src)):
            for buffer in (table.on_host, table.on_device):
                for place, words in ((2, f"entry 2 was {side.indices[2]}, and"), (-1, "outside")):
                    assert contents(checker, buffer).view("i8").tolist() == list(side.indices)
                    stream.write(buffer.address + 8 * place, np.int64(7).tobytes())
                    (found,) = workspace.findings(Omitted())
                    assert (found.kind, found.actual) == ("indices-modified", 7)
                    assert words in found.message
                    tables.restore()


def test_sampled_ranges_hold_both_sides_of_one_buffer_with_their_margin():
    dst = Side((1 << 20, 64), 77, indices=[5000, -1, 3, 4, 2000, 9000])
    src = Side((-(1 << 20), 64), 9000 << 20, indices=[10, 1, 7000, 30, 30, -1], buffer="dst")
    one = Pattern("p", "copy", (6, 2), 8, dst, src)
    ranges = ranges_near_payload(one, dst)
    assert sum(map(len, ranges)) < 32 * MARGIN_BYTES
    for side in (dst, src):
        for offset in byte_offsets(one, side).ravel().tolist():
            (part,) = (part for part in ranges if offset in part)
            assert offset - MARGIN_BYTES in part and offset + MARGIN_BYTES - 8 in part
