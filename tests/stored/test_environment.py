import json
from dataclasses import fields
from xml.etree import ElementTree

import pytest
from support import entry, result_file

from dmabench.analysis.fleet import judge_fleet
from dmabench.benchmarks import one_call
from dmabench.reporting.junit import junit_xml
from dmabench.results import (
    DeviceFacts,
    Environment,
    IncludedTiming,
    Report,
    Result,
    Submission,
    Timing,
    Verdict,
    history,
)
from dmabench.results.files import read_report

GPU = {"name": "card", "architecture": "sm_90", "memory_bytes": 8, "bus_id": "0:1"}
KEYS = [one.metadata.get("key", one.name) for one in fields(Environment)]


def test_known_facts_are_typed_and_absent_ones_stay_absent():
    facts = {"devices": [GPU], "hip-python": "7", "warnings": [], "device_index": 0}
    found = Environment.from_json(facts)
    assert found == Environment(
        devices=[DeviceFacts(**GPU)], hip_python="7", warnings=[], device_index=0
    )
    assert found.as_json() == facts


@pytest.mark.parametrize(
    "value", [None, 0, 7, 1.5, True, "\udcff", [], [1], [{"\udcff": 1}], {"a": {"b": None}}]
)
def test_any_value_of_any_key_is_written_back_as_it_was(value):
    facts = dict.fromkeys([*KEYS, "from a later release"], value)
    written = Environment.from_json(facts).as_json()
    assert json.dumps(written, sort_keys=True) == json.dumps(facts, sort_keys=True)


def test_an_unknown_key_within_a_fact_costs_neither_it_nor_the_fact():
    facts = {"devices": [GPU | {"clock": 2}]}
    found = Environment.from_json(facts)
    assert (found.devices, found.as_json()) == ([DeviceFacts(**GPU)], facts)


def test_odd_facts_are_still_shown(tmp_path):
    file = result_file(tmp_path / "a.json", [entry()], warnings="hot", error={"code": 7}, rack=[4])
    report = read_report(file)
    assert (report.environment.warnings, report.environment.error) == (["hot"], '{"code": 7}')
    shown = ElementTree.fromstring(junit_xml(report)).iter("property")
    values = {one.get("name"): one.get("value") for one in shown}
    assert (values["rack"], values["warnings"]) == ("[4]", "hot")


@pytest.mark.parametrize("facts", [{"launcher": "by hand"}, {"device_index": "0"}, {"started": 7}])
def test_a_rank_whose_file_cannot_be_placed_fails(tmp_path, facts):
    file = result_file(tmp_path / "0.json", [entry()], **facts)
    assert [one.state for one in judge_fleet([file], 1).members] == ["failed"]


def test_every_field_of_a_timing_is_written_and_read(tmp_path):
    included = IncludedTiming(3, (3,), (3,))
    timing = Timing(
        1,
        (1,),
        2,
        True,
        0.5,
        (1,),
        True,
        "upload",
        Submission.HIDDEN,
        included,
        Submission.INCLUDED,
    )
    results = [Result("a", "b", Verdict.PASS, timing=timing), Result("c", "b", Verdict.SKIPPED)]
    document = Report(Environment(), timed=True, results=results).document()
    timed, untimed = document["results"]
    assert list(timed) == list(untimed)
    assert (untimed["seconds"], untimed["samples"], untimed["extrapolated"]) == (None, (), False)
    (tmp_path / "a.json").write_text(json.dumps(document))
    assert read_report(tmp_path / "a.json").results == results


def test_the_history_counts_calls_as_the_asv_suite_makes_them():
    assert history.CALLS_PER_SAMPLE == one_call.CALLS_PER_SAMPLE
