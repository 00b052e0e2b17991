"""Labels for paths, and parameters for engines."""

import json
import shlex

import pytest
from support import dmabench, document_of, entry, result_file

from dmabench.errors import InputError
from dmabench.runner.requests import Variant
from dmabench.runner.variants import chosen_paths, labelled, options_for, with_params

FLAT = '[[pattern]]\nname="flat"\nop="copy"\nshape=[200]\nitemsize=1\n'
ENGINE = "def run(job):\n    job.dst[:] = job.src\n"


def variants(paths, *params):
    return with_params(chosen_paths(paths, "cpu", None), params)


def test_a_label_comes_before_the_first_equals_sign(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert labelled("mine=build/e.py:run") == Variant("build/e.py:run", "mine")
    assert labelled("mine=step=4/e.py:run") == Variant("step=4/e.py:run", "mine")
    assert labelled("v1.2 (new)=fused") == Variant("fused", "v1.2 (new)")


@pytest.mark.parametrize(
    ("file", "value"),
    [("step=4/e.py", "step=4/e.py:run"), ("a=b.py", "a=b:run"), ("a=b/e.py", "a=b.e:run")],
)
def test_a_value_that_loads_as_it_stands_has_no_label(tmp_path, monkeypatch, file, value):
    monkeypatch.chdir(tmp_path)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(ENGINE)
    assert labelled(value) == Variant(value)


def test_only_engines_are_run_for_each_combination():
    chosen = variants(["naive", "mine=e.py:run"], "step=1,2", "mode=a=b", "step=2,")
    assert chosen == [
        Variant("naive"),
        *(
            Variant("e.py:run", "mine", (("step", step), ("mode", "a=b")))
            for step in ("1", "2", "")
        ),
    ]
    words = "--path naive --path mine=e.py:run --param step=1,2, --param mode=a=b"
    assert options_for(chosen) == words.split()


@pytest.mark.parametrize(
    ("paths", "params", "message"),
    [
        (["=e.py:run"], [], "a label must be"),
        (["a\nb=e.py:run"], [], "a label must be"),
        (["naive=e.py:run"], [], "naive is a built-in path"),
        (["mine=a.py:run", "mine=b.py:run"], [], "another path has that label"),
        (["mine="], [], "unknown"),
        (["fused"], ["step=1"], "only an engine takes parameters"),
        (["e.py:run"], ["step"], "must be NAME=VALUE"),
        (["e.py:run"], ["=1"], "must be NAME=VALUE"),
        (["e.py:run"], [f"p{k}=0,1" for k in range(60)], "the limit is 1,000"),
    ],
)
def test_bad_choices_are_refused(paths, params, message):
    with pytest.raises(InputError, match=message):
        variants(paths, *params)


def test_results_have_the_label_and_the_parameters(tmp_path):
    (tmp_path / "e.py").write_text(ENGINE)
    (tmp_path / "flat.toml").write_text(FLAT)
    words = "check flat.toml --backend cpu --path mine=e.py:run --param 'n=1,<2>' --junit j.xml"
    results = document_of(*shlex.split(words), cwd=tmp_path)["results"]
    assert [(one["path"], one["params"]) for one in results] == [
        ("mine", {"n": "1"}),
        ("mine", {"n": "<2>"}),
    ]
    assert 'classname="mine[n=&lt;2&gt;]"' in (tmp_path / "j.xml").read_text()


def test_compare_pairs_cases_by_their_parameters_in_any_order(tmp_path):
    quick = entry(path="mine", seconds=1, params={"a": "1", "b": "2"})
    slow = entry(path="mine", seconds=5, params={"a": "2", "b": "2"})
    before = result_file(tmp_path / "a.json", [quick, slow])
    after = result_file(tmp_path / "b.json", [slow, quick | {"params": {"b": "2", "a": "1"}}])
    assert dmabench("compare", before, after).returncode == 0

    result_file(after, [slow, quick | {"seconds": 5, "samples": slow["samples"]}])
    finished = dmabench("compare", before, after, "--json", "-")
    assert finished.returncode == 1
    assert "mine[a=1,b=2]" in json.dumps(json.loads(finished.stdout))
