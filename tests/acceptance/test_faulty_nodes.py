"""`accept` on four devices of the tests' runtime, with and without faults in their links."""

import subprocess

import pytest
from nodes import GBPS, accept, failures, node
from support import COMMAND

pytestmark = pytest.mark.slow


def accept_links(folder, devices=4, **faults):
    variables, patterns = node(folder, devices, **faults)
    return accept(folder, patterns, "--backend=hip", "--step=links", env=variables)


def test_a_healthy_node_is_fit_and_its_transfers_overlap(tmp_path):
    finished, document = accept_links(tmp_path)
    assert (finished.returncode, document["fitness"], failures(document)) == (0, "fit", {})
    timed = [one for one in document["results"] if one.get("link") and one["path"] == "fused"]
    counts = {}
    for one in timed:
        counts[one["link"]["test"]] = counts.get(one["link"]["test"], 0) + 1
    with_host = {"upload": 4, "download": 4, "host-both-ways": 8, "all-host-both-ways": 8}
    with_host |= {"all-upload": 4, "all-download": 4}
    pairs = ["staged", "pull", "push", "pull-both-ways", "push-both-ways"]
    pairs += ["all-to-one", "one-to-all", "all-to-all"]
    assert counts == with_host | dict.fromkeys(pairs, 12) | {"within": 4, "latency": 20}
    for one in timed:
        if one["link"]["test"] == "all-to-all":
            assert one["link"]["overlap"] == pytest.approx(1)
            assert one["link"]["total_gbps"] == pytest.approx(12 * GBPS, rel=0.02)
    assert "fused, all to all at once" in finished.stdout
    assert len(finished.stdout.partition("4 x host emulation")[2].splitlines()) <= 30


def test_a_slow_link_a_narrow_one_and_one_that_corrupts_both_ways_are_named(tmp_path):
    finished, document = accept_links(
        tmp_path,
        bad_link="0 1 half,3 2 corrupt-both-ways",
        bridges={2: {"current_link_width": 2}},
    )
    assert (finished.returncode, document["fitness"]) == (1, "unfit")
    assert failures(document) == {
        (0, 1): {"too-slow"},
        (3, 2): {"wrong-data"},
        "PCIe of device 2": {"degraded-link"},
    }
    wrong = {one["link"]["test"] for one in document["results"] if "alone" in (one["reason"] or "")}
    assert wrong == {"pull-both-ways", "push-both-ways", "all-to-all"}
    reasons = finished.stdout.partition("UNFIT")[2]
    assert "0 to 1" in reasons and "3 to 2" in reasons and "gen 1 x2 under load" in reasons


def test_a_lost_link_and_those_that_are_slow_both_ways_are_named(tmp_path):
    faults = "1 3 no-peer,2 0 slow-both-ways,-1 1 slow-both-ways"
    finished, document = accept_links(tmp_path, bad_link=faults)
    assert finished.returncode == 1
    assert failures(document) == {
        (1, 3): {"lost-peer-access"},
        (3, 1): {"lost-peer-access"},
        (2, 0): {"too-slow"},
        ("host", 1): {"too-slow"},
    }
    # The quick direction repeats meanwhile, or the slow one would end on an idle link.
    slow = [one for one in document["results"] if one["verdict"] == "fail" and one.get("seconds")]
    assert {one["link"]["test"][-9:] for one in slow} == {"both-ways"}
    assert all(one["link"]["overlap"] > 0.9 for one in slow)


def test_a_crash_among_transfers_that_run_together_fails_them_all(tmp_path):
    _, document = accept_links(tmp_path, devices=1, fault="hipStreamWaitEvent abort")
    crashed = [one for one in document["results"] if one["verdict"] == "crashed"]
    assert [one["link"]["test"] for one in crashed] == ["host-both-ways"] * 4


def test_a_gpu_whose_links_could_not_be_timed_is_not_fit(tmp_path):
    finished, document = accept_links(tmp_path, devices=1, fault="hipHostMalloc 2")
    assert finished.returncode == 1 and document["fitness"] == "unfit"
    assert "not-measured" in finished.stdout.partition("UNFIT")[2]


def test_a_gpu_with_one_copy_engine_is_fit_and_claims_no_overlap(tmp_path):
    finished, document = accept_links(tmp_path, devices=1, one_engine=1)
    assert finished.returncode == 0 and "may have taken turns" in finished.stdout
    assert "overlap at least 50%" in finished.stdout or "overlap at least 49%" in finished.stdout
    both = [one for one in document["results"] if one["pattern"].endswith("both-ways)")]
    assert min(one["bytes"] / one["seconds"] / 1e9 for one in both) > 0.45 * GBPS


def test_ranks_with_devices_of_their_own_get_verdicts_of_their_own(tmp_path):
    variables, patterns = node(tmp_path, 2, bad_link="-1 1 half")
    (tmp_path / "limits.toml").write_text(
        f'limit = [{{ test = "upload", min_gbps = {0.9 * GBPS} }},'
        '{ test = "all-upload", min_gbps = 0.1 }]'
    )
    words = [patterns, "--backend=hip", "--step=links", "--limits=limits.toml", "--out=out"]
    ranks = [
        subprocess.Popen(
            [*COMMAND, "accept", *words, "--devices", k],
            env=variables | {"PMI_RANK": k, "MPI_LOCALRANKID": k, "PMI_SIZE": "2"},
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            text=True,
        )
        for k in "01"
    ]
    screens = [rank.communicate()[0] for rank in ranks]
    assert [rank.returncode for rank in ranks] == [0, 1]
    assert "not tested: device 1: --devices left it out" in screens[0]
