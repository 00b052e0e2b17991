"""Which of a file's limits are held against a run of some paths and devices."""

import json

import pytest
from nodes import FLAT, node
from support import dmabench


def links_with(limits, patterns, *words, **where):
    file = patterns.with_name("limits.toml")
    file.write_text(f"limit = [{','.join(limits)}]")
    words = ["--links", f"--limits={file}", "--path=naive", "--json=-", *words]
    finished = dmabench("devices", patterns, *words, **where)
    results = json.loads(finished.stdout)["results"]
    unmet = [one["pattern"] for one in results if one["pattern"].startswith("(limit")]
    return " ".join(finished.stderr.split()), unmet


@pytest.mark.parametrize(
    ("devices", "warning", "unmet"),
    [
        ("0", "3 limits, such as that of upload to 1", []),
        ("0,1", "1 limit, such as that of upload on fused", ["(limit: upload to 2)"]),
    ],
)
def test_a_missing_device_fails_its_limit_unless_only_some_were_asked_for(
    tmp_path, devices, warning, unmet
):
    variables, patterns = node(tmp_path, devices=2)
    limits = [f'{{test="upload",destination={k},min_gbps=1e-9}}' for k in range(3)]
    limits.append('{test="upload",path="fused",min_gbps=1e6}')
    words = ["--backend=hip", f"--devices={devices}"]
    said, found = links_with(limits, patterns, *words, env=variables)
    assert f"other paths or devices are needed for {warning}" in said
    assert found == unmet


@pytest.mark.slow
def test_a_file_near_the_largest_size_is_applied_to_its_end(tmp_path):
    (patterns := tmp_path / "flat.toml").write_text(FLAT)
    limits = [f'{{test="within",min_gbps={k}e-12}}' for k in range(110_000)]
    limits.append('{test="within",source=7,min_gbps=1}')
    _, unmet = links_with(limits, patterns, "--backend=cpu")
    assert unmet == ["(limit: within from 7)"]
