"""Index lists in pattern files: their rules, their limits, and saving them."""

import json
import pickle

import numpy as np
import pytest
from support import BLOCKS, FIELDS, pattern

import dmabench
from dmabench.errors import InputError
from dmabench.patterns import files, indices
from dmabench.patterns.files import parse
from dmabench.patterns.indices import MAX_LIST_LENGTH, Indices
from dmabench.patterns.model import payload_bytes

SEEDED = {"seed": 1, "below": 512}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ([0, 1, 2], ": has 3 entries, but axis 0 has 4 places"),
        ([0, 1, -2, 3], "[2]: is -2; the only negative index is -1"),
        ([0, 1.5, 2, 3], "[1]: must be a whole number, not 1.5"),
        ([0, 1, "2", 3], "[2]: must be a whole number, not '2'"),
        ([0, True, 2, 3], "[1]: must be a whole number, not True"),
        ([0, 1, 2, None], "[3]: must be a whole number, not None"),
        ([[0, 1], 1, 2, 3], "[0]: must be a whole number, not [0, 1]"),
        ([0, 1 << 70, 2, 3], "[1]: is past the limit of 2^50 - 1"),
        ("0 1 2 3", ": must be a list of whole numbers, or { seed, below }"),
        ({"seed": 1}, ".below: is missing"),
        ({"seed": -1, "below": 4}, ".seed: must be from 0 to 2^63 - 1"),
        ({"seed": 1, "below": 3}, ".below: must be at least 4"),
        ({"seed": 1, "below": 1 << 51}, ".below: is past the limit of 2^50"),
    ],
)
def test_a_bad_list_on_either_side_names_its_entry(given, words):
    for key in ("src", "dst"):
        with pytest.raises(InputError) as error:
            pattern(shape=[4, 16], **{key: {"indices": given}})
        assert str(error.value).startswith(f"pattern 'case': {key}.indices{words}")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"dst": {"indices": [3, -1, -1, 3]}}, "dst.indices[3]: is 3, as is dst.indices[0]"),
        ({"dst": {"indices": [0, 9, 1, 2], "strides": [1, 9]}}, "indices[1] makes axis 0 10 long"),
        (
            {"src": {"indices": [0, 9, 1, 2], "strides": [-16, 1], "offset": 143}},
            "before the buffer at src.indices[1], which is 9; it must be at least 144",
        ),
        ({"src": {"indices": [0, 1 << 46, 1, 2]}}, "limit of 1 PiB at src.indices[1]"),
        ({"shape": [], "src": {"indices": [0]}}, "a list is for axis 0, but shape has no axes"),
        ({"src": {"indices": SEEDED | {"sead": 1}}}, "did you mean 'src.indices.seed'"),
        ({"src": {"buffer": "src"}}, 'src.buffer: must be "dst" or left out'),
        ({"dst": {"buffer": "src"}}, "dst.buffer: only a source has this key"),
        (
            {"src": {"buffer": "dst", "indices": [4, 5, 6, 2]}},
            "src.indices[3] = 2 and place 2 of dst share a byte",
        ),
    ],
)
def test_a_list_must_suit_its_side(keys, words):
    with pytest.raises(InputError) as error:
        pattern(**{"shape": [4, 16]} | keys)
    assert words in str(error.value) and "\n" not in str(error.value)


def test_sources_may_repeat_and_padding_on_either_side_moves_nothing():
    one = pattern(shape=[4, 16], src={"indices": [2, 2.0, -1, 2]}, dst={"indices": [-1, 0, 1, 5]})
    assert (list(one.src.indices), payload_bytes(one)) == ([2, 2, -1, 2], 32)


@pytest.mark.parametrize(
    ("length", "count", "words"),
    [
        (
            MAX_LIST_LENGTH + 1,
            1,
            "src.indices: has 16,777,217 entries, and the limit is 16,777,216",
        ),
        (MAX_LIST_LENGTH, 5, "83,886,080 indices in all its lists, and the limit is 67,108,864"),
    ],
)
def test_limits_are_refused_before_an_index_is_drawn(monkeypatch, length, count, words):
    monkeypatch.delattr(indices, "_drawn")
    table = {"op": "copy", "shape": [length], "itemsize": 1}
    table["src"] = {"indices": {"seed": 1, "below": 1 << 30}}
    tables = [table | {"name": str(number)} for number in range(count)]
    with pytest.raises(InputError, match=words):
        parse(json.dumps({"pattern": tables}).encode())


@pytest.mark.slow
def test_the_longest_list_has_no_index_twice():
    one = pattern(shape=[1 << 24], dst={"indices": {"seed": 1, "below": 1 << 24}})
    seen = np.zeros(1 << 24, bool)
    seen[one.dst.indices.array] = True
    assert seen.all()


@pytest.mark.parametrize("below", [1, 2, 3, 64, 65, 1000, 40_000])
def test_a_seeded_list_is_the_start_of_a_shuffle(below):
    whole = Indices.from_seed(7, below, below)
    assert np.array_equal(np.sort(whole), np.arange(below))
    assert Indices.from_seed(7, below, below // 2) == whole.first(below // 2)


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_saving_keeps_a_list_as_it_was_given(tmp_path, suffix):
    seeded = pattern(shape=[300], src={"indices": SEEDED})
    dmabench.save(file := tmp_path / f"p{suffix}", patterns := [seeded, BLOCKS, FIELDS])
    assert dmabench.load(file) == patterns == pickle.loads(pickle.dumps(patterns))
    assert "below" in file.read_text() and "[7,2,-1,4,0]" in file.read_text().replace(" ", "")


def test_a_list_too_long_for_a_file_is_not_saved(tmp_path, monkeypatch):
    one = pattern(shape=[300], src={"indices": list(range(300))})
    monkeypatch.setattr(files, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match=r"p\.toml: is not written.*as \{ seed, below \}"):
        dmabench.save(tmp_path / "p.toml", [one])
    assert not list(tmp_path.iterdir())
