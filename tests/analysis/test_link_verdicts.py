"""The rules for a node's links, on made-up figures of well-known topologies."""

import json
import random
from dataclasses import replace as replace_fields
from itertools import permutations

import pytest
from msgspec.structs import replace
from support import dmabench

from dmabench.analysis.link_limits import Limit, limits_from, limits_text, read_limits
from dmabench.analysis.link_states import degraded_links, link_states
from dmabench.analysis.links import judged
from dmabench.errors import InputError
from dmabench.results import (
    DeviceFacts,
    Environment,
    Link,
    LinkTest,
    Report,
    Result,
    Submission,
    Timing,
    Verdict,
)
from dmabench.results.link import KERNEL_NOT_STAGED, NO_PEER_ACCESS, NOT_TWO_BUFFERS

BYTES = 64 << 20
PCIE = {"pcie_width": 16, "pcie_max_width": 16, "pcie_generation": 5, "pcie_max_generation": 5}
# Each gives a pair's GB/s, and 0 for no peer access.
TOPOLOGIES = {
    "switched": lambda a, b: 380,
    "bridged in pairs": lambda a, b: 270 if a // 2 == b // 2 else 20,
    "two sockets": lambda a, b: 25 if a // 4 == b // 4 else 9,
    "cube with double links": lambda a, b: {1: 48, 4: 48, 2: 24, 3: 24}.get(a ^ b, 0),
}


def gpus(count=8, **facts):
    own = PCIE | {"pcie_under_load": True, "memory_gbps": 3000} | facts
    return [DeviceFacts("card", "sm_90", 1, f"0000:{k:02}:00.0", **own) for k in range(count)]


def case(test, source, destination, gbps):
    link = Link(LinkTest(test), source, destination)
    if not gbps:
        return Result("flat", "naive", Verdict.SKIPPED, NO_PEER_ACCESS, bytes=BYTES, link=link)
    seconds = BYTES / gbps / 1e9
    timing = Timing(seconds, (seconds,), seconds, False, submission=Submission.HIDDEN)
    return Result("flat", "naive", Verdict.PASS, bytes=BYTES, chunks=1, timing=timing, link=link)


def pulls(speed, count=8, changes=None):
    noise = random.Random(1)
    return [
        case("pull", a, b, speed(a, b) * (changes or {}).get((a, b), 1) * noise.uniform(0.92, 1.08))
        for a, b in permutations(range(count), 2)
    ]


def failed(results, devices=None, limits=()):
    found = (one for one in judged(results, devices or gpus(), limits) if one.failed)
    return {(one.link.source, one.link.destination) if one.link else one.pattern for one in found}


@pytest.mark.parametrize("speed", TOPOLOGIES.values(), ids=TOPOLOGIES)
def test_a_healthy_node_passes_and_any_one_bad_link_is_named(speed):
    assert failed(pulls(speed)) == set()
    for a, b in permutations(range(8), 2):
        for share in (0.5, 0) if speed(a, b) else ():
            named = failed(pulls(speed, changes={(a, b): share, (b, a): share}))
            assert named == {(a, b), (b, a)}


@pytest.mark.parametrize("count", [2, 3, 4, 8])
def test_one_slow_direction_and_one_slow_upload_are_named(count):
    assert failed(pulls(TOPOLOGIES["switched"], count, {(1, 0): 0.5})) == {(1, 0)}
    uploads = [case("upload", "host", k, 28 if k == 1 else 55) for k in range(count)]
    assert failed(uploads) == {("host", 1)}


def test_all_the_links_of_a_gpu_that_is_cut_off_are_named():
    cut = {pair: 0 for pair in permutations(range(4), 2) if 2 in pair}
    assert failed(pulls(TOPOLOGIES["switched"], 4, cut)) == set(cut)


def test_gpus_of_other_models_and_a_node_with_no_peer_access_pass():
    mixed = [gpus(1)[0], replace(gpus(2)[1], name="older", memory_gbps=900)]
    assert failed([case("within", 0, 0, 1400), case("within", 1, 1, 400)], mixed) == set()
    assert failed(pulls(lambda a, b: 0)) == set()


@pytest.mark.parametrize(
    ("test", "ends", "good", "bad"), [("upload", ("host", 0), 25, 18), ("within", (0, 0), 600, 400)]
)
def test_one_gpu_alone_fails_far_below_its_peak_unless_that_is_hidden(test, ends, good, bad):
    assert failed([case(test, *ends, good)]) == set()
    assert failed([case(test, *ends, bad)]) == {ends}
    assert failed([case(test, *ends, bad)], [DeviceFacts("card", "sm_90", 1, "0")]) == set()


def test_both_ways_may_cost_half_but_not_most():
    alone = [case("upload", "host", 0, 55), case("download", 0, "host", 55)]
    both = [case("host-both-ways", "host", 0, 26), case("host-both-ways", 0, "host", 7)]
    assert failed(alone + both) == {(0, "host")}


def test_a_case_that_cannot_exist_hides_no_other_and_misses_no_limit():
    fill = Result("fill", "naive", Verdict.SKIPPED, NOT_TWO_BUFFERS, bytes=2 * BYTES)
    upload = case("upload", "host", 0, 5)
    assert failed([replace_fields(fill, link=upload.link), upload]) == {("host", 0)}
    staged = case("staged", 0, 1, 20)
    kernel = Result("flat", "fused", Verdict.SKIPPED, KERNEL_NOT_STAGED, link=staged.link)
    assert failed([staged, kernel], limits=[Limit(LinkTest.STAGED, min_gbps=10)]) == set()


def test_written_limits_pass_their_node_however_it_is_wired_and_fail_a_worse_one(tmp_path):
    def uneven(a, b):
        return {1: 270, 2: 20}.get(a + b, 0)

    good = pulls(uneven, 3)
    assert failed(good)
    written = limits_from(judged(good, gpus(), ()))
    (file := tmp_path / "limits.toml").write_text(limits_text(written, "a\nnode"))
    limits = read_limits(file)
    assert failed(good, limits=limits) == set()
    assert failed(pulls(uneven, 3, {(0, 1): 0.8, (2, 0): 0}), limits=limits) == {(0, 1), (2, 0)}
    assert failed(pulls(uneven, 2), limits=limits) >= {"(limit: pull from 0 to 2 on naive)"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_a_limit_with_no_ends_holds_for_every_link(tmp_path, encoding):
    text = '[[limit]]\r\ntest = "upload"\r\nmin_gbps = 48\r\n'
    (file := tmp_path / "limits.toml").write_bytes(text.encode(encoding))
    uploads = [case("upload", "host", k, 47 if k == 5 else 49) for k in range(8)]
    assert failed(uploads, limits=read_limits(file)) == {("host", 5)}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "missing required field `limit`"),
        (b"limit = []", "length >= 1"),
        (b'limit = [{ test = "uplaod", min_gbps = 1 }]', "the tests are within, upload"),
        (b'limit = [{ test = "upload", min_gbs = 1 }]', "unknown field `min_gbs`"),
        (b'limit = [{ test = "upload" }]', "takes min_gbps"),
        (b'limit = [{ test = "latency", min_gbps = 1 }]', "takes max_microseconds"),
        (b'limit = [{ test = "upload", min_gbps = nan }]', "min_gbps"),
        (b'limit = [{ test = "upload", source = "cpu", min_gbps = 1 }]', "source"),
        (b"limit = ", "is not TOML"),
        ("limit = []".encode("utf-16"), "is not UTF-8"),
        (b" " * (5 << 20), "past the limit"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_of_limits_names_its_mistake(tmp_path, content, message):
    (file := tmp_path / "limits.toml").write_bytes(content)
    with pytest.raises(InputError, match=f"limits.toml: .*{message}"):
        read_limits(file)


def states(devices, links=(), after=None, limits=()):
    before = dict(enumerate(devices))
    found = link_states(before, dict(enumerate(after or devices)), links, limits)
    return {one.pattern: [one.verdict, *(found.kind for found in one.findings)] for one in found}


def test_a_link_below_its_maximum_fails_unless_it_is_hidden_untrue_or_allowed():
    narrow, name = gpus(1, pcie_width=8), "PCIe of device 0"
    upload = [case("upload", "host", 0, 27)]
    assert states(narrow, upload)[name] == ["fail", "degraded-link"]
    assert states(gpus(1, pcie_generation=4), upload)[name] == ["fail", "degraded-link"]
    assert states(narrow, [case("upload", "host", 0, 55)])[name] == ["skipped"]
    assert states(gpus(1, pcie_width=8, pcie_under_load=False), upload)[name] == ["skipped"]
    assert states(narrow, upload, limits=[Limit(LinkTest.UPLOAD, min_gbps=25)])[name][0] == "fail"
    found = list(link_states({0: narrow[0]}, {0: narrow[0]}, upload, ()))
    written = limits_from(upload, set(degraded_links(found)))
    assert states(narrow, upload, limits=written)[name] == ["pass"]


def test_replays_count_only_during_the_tests():
    old = gpus(1, pcie_replays=5000)
    assert states(old, after=gpus(1, pcie_replays=5002))["PCIe of device 0"] == ["pass"]
    many = states(old, after=gpus(1, pcie_replays=6000))
    assert many["PCIe of device 0"] == ["fail", "pcie-replays"]


def test_nvlinks_that_are_down_or_carry_no_peer_access_fail():
    whole = gpus(2, fabric="NVLink", fabric_links=18, fabric_links_up=18)
    assert states(whole, pulls(lambda a, b: 380, 2))["NVLink of device 1"] == ["pass"]
    assert states(whole, pulls(lambda a, b: 0, 2))["NVLink of device 1"][0] == "fail"
    short = states([whole[0], replace(whole[1], fabric_links_up=17)])
    assert [short[f"NVLink of device {k}"][0] for k in (0, 1)] == ["pass", "fail"]
    links = pulls(lambda a, b: 360, 2)
    limited = states(
        [whole[0], replace(whole[1], fabric_links_up=17)], links, limits=limits_from(links)
    )
    assert limited["NVLink of device 1"] == ["fail", "degraded-link"]


@pytest.mark.parametrize(("test", "status"), [("push", 1), ("all-to-all", 0), ("latency", 0)])
def test_only_a_steady_time_is_held_against_another_run(tmp_path, test, status):
    for rank, gbps in enumerate((100, 48)):
        report = Report(Environment(backend="cuda", device="card"), timed=True)
        report.results = [case(test, 0, 1, gbps)]
        (tmp_path / f"{rank}.json").write_text(json.dumps(report.document()))
    assert dmabench("compare", tmp_path / "0.json", tmp_path / "1.json").returncode == status
    assert dmabench("fleet", tmp_path, "--expect=2").returncode == status
