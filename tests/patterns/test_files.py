import json

import numpy as np
import pytest
from support import BUILT_IN

import dmabench
from dmabench.errors import InputError
from dmabench.patterns.files import MAX_FILE_BYTES, MAX_PATTERNS, parse
from dmabench.patterns.model import Side, default_value
from dmabench.patterns.selection import select

HALO = """[[pattern]]
name = "halo"
op = "copy"
shape = [4, 2]
itemsize = 8
src = { strides = [64, 8], offset = 16 }
dst = { memory = "pinned" }
"""
VALID = {"name": "p", "op": "copy", "shape": [4, 2], "itemsize": 8}


def test_defaults_are_filled_in():
    (halo,) = parse(HALO.encode())
    assert (halo.src, halo.dst) == (Side((64, 8), 16, "device"), Side((16, 8), 0, "pinned"))


@pytest.mark.parametrize(
    "saved",
    [
        HALO.encode("utf-8-sig"),
        HALO.encode("utf-16"),
        HALO.encode("utf-16-be"),
        HALO.replace("dst = { memory", "'dst' . \"memory\"").replace('d" }', 'd"').encode(),
        HALO.replace("\n", "\r\n").encode(),
        HALO.replace('"copy"', '"COPY"').replace('"pinned"', '" Pinned"').encode(),
        HALO.replace("= 8", "= 8.0").replace("64", "0x40").encode(),
        b'\xef\xbb\xbf {"pattern": [{"name": "halo", "op": "Copy", "shape": [4, 2], "itemsize": 8,'
        b'"src": {"strides": [64, 8], "offset": 16}, "dst": {"memory": "pinned"}, "value": null}]}',
    ],
)
def test_files_as_people_save_them(saved):
    assert parse(saved) == parse(HALO.encode())


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"itemsze": 8}, "unknown key 'itemsze'; did you mean 'itemsize'?"),
        ({"src": {"stride": [1, 1]}}, "unknown key 'src.stride'; did you mean 'src.strides'?"),
        ({"indices": [0]}, "unknown key 'indices'; it belongs to a side, as in 'src.indices'"),
        ({"op": "move"}, "op: must be copy or fill"),
        ({"op": None}, "op: is missing"),
        ({"shape": [2, -1]}, "shape: a length cannot be negative"),
        ({"shape": [2.5]}, "shape: must be a whole number"),
        ({"shape": [float("inf")]}, "shape: must be a whole number"),
        ({"shape": [1] * 33}, "shape: has 33 axes, and the limit is 32"),
        ({"shape": [1 << 30, 1 << 30]}, "shape: the payload is past the limit"),
        ({"itemsize": True}, "itemsize: must be a whole number"),
        ({"itemsize": 0}, "itemsize: must be from 1 to 4096"),
        ({"itemsize": 4097}, "itemsize: must be from 1 to 4096"),
        ({"src": [1]}, "src: must be a table"),
        ({"src": {"strides": [8]}}, "src.strides: has 1 entries, but shape has 2"),
        ({"src": {"strides": [-16, 8], "offset": 47}}, "src.offset: reaches 1 bytes before"),
        ({"src": {"strides": [1 << 50, 8]}}, "src.strides: the buffer is past the limit"),
        ({"src": {"offset": 10**30}}, "src.offset: is past the limit"),
        ({"dst": {"strides": [15, 8]}}, "dst.strides: the axes do not nest"),
        ({"dst": {"strides": [16, 24]}}, "dst.strides: the axes do not nest"),
        ({"dst": {"strides": [0, 8]}}, "dst.strides: the axes do not nest"),
        ({"dst": {"memory": "hbm"}}, "dst.memory: must be one of device"),
        ({"value": "00" * 8}, "value: a fill has a value, and a copy has none"),
        ({"op": "fill", "src": {}}, "src: a copy has a source, and a fill has none"),
        ({"op": "fill", "value": "0102"}, "value: has 2 bytes, but itemsize is 8"),
        ({"op": "fill", "value": "0x0102030405060708"}, "value: must be bytes in memory order"),
    ],
)
def test_an_error_is_one_line_with_the_file_the_pattern_and_the_key(tmp_path, change, words):
    file = tmp_path / "bad.json"
    file.write_text(json.dumps({"pattern": [VALID | change]}))
    with pytest.raises(ValueError) as error:
        dmabench.load(file)
    assert str(error.value).startswith(f"{file}: pattern 'p': {words}")
    assert "\n" not in str(error.value)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", r"at least one \[\[pattern\]\]"),
        (b"[[pattern]\n", "not valid TOML.*line 1"),
        (b'{"pattern": [', "not valid JSON"),
        (b'// mine\n{"pattern": []}', "not valid JSON.*line 1"),
        (b'{"pattern": [], "pattern": []}', "given twice"),
        (b"a = " + b"[" * 100_000, "not valid TOML"),
        (b"\xff\x00\xfe", "not UTF-8"),
        (b"[[patterns]]", "did you mean 'pattern'"),
        (HALO.encode() * 2, "an earlier pattern has this name"),
        (HALO.replace("halo", r"a\u001b[0m").encode(), "printable"),
        (b"#" * (MAX_FILE_BYTES + 1), "limit of 4 MiB"),
        (b"[[pattern]]\n" * (MAX_PATTERNS + 1), "limit is 10,000"),
    ],
    ids=lambda given: str(given)[:24],
)
def test_bad_files(content, words):
    with pytest.raises(InputError, match=words):
        parse(content)


@pytest.mark.parametrize("key", ["a.b", "a \t. b", '"a"."#\\""', "'a'.'\"'", '"".1'])
@pytest.mark.parametrize(
    "place",
    [
        "KEY = 1",
        "KEY",
        "[KEY]",
        " [[ KEY ]]",
        "x = [{ y = '#', KEY = 1 }]",
        'x = {y="""""""",KEY=1}',
    ],
)
def test_a_key_of_too_many_parts_is_refused_wherever_it_stands(key, place):
    content = HALO + place.replace("KEY", ".".join([key] * 15_000))
    with pytest.raises(InputError, match="line 8: is past the limit of 8 dotted parts"):
        parse(content.encode())


@pytest.mark.parametrize(
    ("line", "count", "words"),
    [
        ("k{}.a.b.c.d.e.f.g = 1\n", 100_000, "line 201: .* 200 different keys"),
        ("[k{}]\n", 100_000, "line 201: .* 200 different keys"),
        ("[[a.b.c.d.e.f.g.h]]\n", 70_000, "line 62501: .* 500,000 keys"),
        ("name = 0x" + "f" * 5000, 1, "1,000 characters in a number"),
        ("itemsize = " + "9" * 5000, 1, "1,000 characters in a number"),
        ("a = " + "{{a = " * 5000, 1, "nested too deeply"),
        ('{{"a": ', 100_000, "nested too deeply"),
        ('\\"', 500_000, "not valid TOML"),
    ],
    ids=lambda given: str(given)[:24],
)
def test_files_that_would_be_costly_to_parse(line, count, words):
    with pytest.raises(InputError, match=words):
        parse("".join(map(line.format, range(count))).encode())


@pytest.mark.parametrize("quote", ['"', "'", '"""', "'" * 3])
def test_dots_in_names_and_comments_are_not_keys(quote):
    name = "a." * 90 + "b = 1"
    opening = quote + "\n" if len(quote) == 3 else quote
    content = f"# it's {'a.' * 30_000}\n" + HALO.replace(
        '"halo"', f"{opening}{name}{quote} # {name}"
    )
    assert parse(content.encode())[0].name == name


def test_the_longest_valid_file_is_within_the_limits_on_keys():
    sides = "".join(
        f'{side}.strides = [1]\n{side}.offset = 0\n{side}.memory = "device"\n'
        for side in ("src", "dst")
    )
    one = '[[pattern]]\nname = "p{}"\nop = "copy"\nshape = [4]\nitemsize = 1\n' + sides
    assert len(parse("".join(map(one.format, range(MAX_PATTERNS))).encode())) == MAX_PATTERNS


@pytest.mark.parametrize("shape", [[1, 2], [0, 2]])
def test_axes_that_go_nowhere_need_not_nest(shape):
    content = json.dumps({"pattern": [VALID | {"shape": shape, "dst": {"strides": [0, 8]}}]})
    assert parse(content.encode())[0].dst.strides == (0, 8)


@pytest.mark.parametrize("suffix", [".toml", ".json"])
def test_saving_loses_nothing(tmp_path, suffix):
    odd = parse(HALO.replace('"halo"', """'"a\\b" <é> 🙂'""").encode())
    dmabench.save(tmp_path / f"all{suffix}", patterns := [*BUILT_IN.values(), *odd])
    assert dmabench.load(tmp_path / f"all{suffix}") == patterns


@pytest.mark.parametrize("suffix", ["toml", "json"])
def test_numpys_integers_are_saved_as_numbers(tmp_path, suffix):
    def rows(number):
        side = Side((number(64), number(4)), number(8))
        return dmabench.Pattern("rows", "copy", (number(3), number(5)), number(4), side, side)

    dmabench.save(file := tmp_path / f"rows.{suffix}", [rows(np.int64)])
    assert dmabench.load(file) == [rows(int)]


def test_the_default_value_has_no_zero_and_no_shorter_period():
    for size in (*range(1, 300), 4095, 4096):
        value = default_value(size)
        assert len(value) == size and 0 not in value and value.count(value[0]) == 1


def test_two_files_may_share_a_name(tmp_path):
    (file := tmp_path / "halo.toml").write_text(HALO)
    assert [one.name for one in select([file, file], ["h*"], list)] == ["halo", "halo#2"]
    with pytest.raises(InputError, match="did you mean 'halo'"):
        select([file], ["halo", "hallo"], list)
