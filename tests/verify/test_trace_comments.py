"""Comments in traces, and the cells that only look like them."""

from pathlib import Path

import pytest
from support import kinds

import dmabench
from dmabench.errors import InputError
from dmabench.verify import trace_files
from dmabench.verify.trace import judge_trace
from dmabench.verify.trace_files import TraceFile

SAMPLES = Path(__file__).with_name("traces")
(BOX,) = dmabench.load(SAMPLES / "box.toml")
CSV = ["dst_offset,src_offset,bytes,total_bytes", "0,0,16,16", "16,32,16,32", "32,64,16,48"]
FORMS = {
    "commas": CSV,
    "semicolons": [line.replace(",", ";") for line in CSV],
    "tabs": [line.replace(",", "\t") for line in CSV],
    "header in a comment": [f"# {CSV[0]}", *CSV[1:]],
    "labels": [f"id,{CSV[0]}", *(f"#{k},{line}" for k, line in enumerate(CSV[1:]))],
    "labels headed #": [f"#,{CSV[0]}", *(f"#{k},{line}" for k, line in enumerate(CSV[1:]))],
    "free text last": [f"{CSV[0]},op", *(f"{line},copy #2" for line in CSV[1:])],
    "slices": [f"{CSV[0]},slice", *(f"{line},0" for line in CSV[1:])],
    "JSON Lines": [
        f'{{"dst_offset": {16 * k}, "src_offset": {32 * k}, "bytes": 16, "op": "#"}}'
        for k in range(3)
    ],
}
COMMENTS = [
    "#",
    "#note",
    "   # indented, too",
    "\t#indented",
    "########",
    "#TODO, later; maybe",
    "#done!",
    '# pass 1, "fast" path',
    '# a, "quote that never ends',
    "# shape 3, 16",
    "# N/A",
    "# columns: id, dst_offset, bytes, src_offset",
    '# {"dst_offset": 0, "bytes": 16}',
]


@pytest.fixture
def read(tmp_path):
    def read(lines):
        (file := tmp_path / "trace").write_text("\n".join(lines) + "\n")
        return TraceFile(file)

    return read


@pytest.mark.parametrize(
    "name", ["comment-after-row.jsonl", "comment-names-columns.csv", "comment-with-quotes.csv"]
)
def test_the_samples_pass(name):
    assert judge_trace(BOX, TraceFile(SAMPLES / name)).verdict == "pass"


@pytest.mark.parametrize("form", FORMS)
def test_a_comment_on_any_line_changes_no_row(read, form):
    lines = FORMS[form]
    expected = list(read(lines).entries())
    assert judge_trace(BOX, read(lines)).verdict == "pass"
    for comment in COMMENTS:
        for k in range(len(lines) + 1):
            trace = read([*lines[:k], comment, *lines[k:]])
            assert (list(trace.entries()), trace.title_lines) == (expected, 0), (comment, k)


@pytest.mark.parametrize("form", FORMS)
def test_a_comment_after_a_row_changes_no_row(read, form):
    header, *rows = FORMS[form]
    expected = list(read(FORMS[form]).entries())
    for comment in COMMENTS:
        lines = [f"{header} # first", *(f"{row} {comment}" for row in rows)]
        assert list(read(lines).entries()) == expected, comment


@pytest.mark.parametrize("form", FORMS)
def test_a_wrong_trace_with_comments_still_fails(read, form):
    lines = FORMS[form]
    assert "missing" in kinds(judge_trace(BOX, read([*lines[:-1], *COMMENTS])))
    assert "duplicate" in kinds(judge_trace(BOX, read([*lines, *COMMENTS, lines[-1] + " # again"])))


@pytest.mark.parametrize(
    "lines",
    [
        ["# licence"] * 500 + CSV,
        [*CSV, "#32,64,16,48", "# 32,64,16,48", f"# {CSV[0]}"],
        [*CSV, '"# saved by a spreadsheet, in\ntwo lines",,,'],
        ["# src_offset,dst_offset,bytes,total_bytes", "Run 7", *CSV],
        ["Run 7", f"#{CSV[0]}", ",,,", *CSV[1:]],
        [f"{CSV[0]},value", *(f"{line}, # no value" for line in CSV[1:])],
        [f"{CSV[0]},op", *(f'{line},"a\n# b"' for line in CSV[1:])],
        ["// first", *(f"{line} // row" for line in FORMS["JSON Lines"]), "// last"],
    ],
)
def test_more_comments(read, lines):
    result = judge_trace(BOX, read(lines))
    assert (result.verdict, result.rows) == ("pass", 3)


@pytest.mark.parametrize("header", [CSV[0], f"# {CSV[0]}"])
@pytest.mark.parametrize("place", [0, 3])
@pytest.mark.parametrize(
    "row",
    [
        "#N/A,0,16,16",
        " #REF!,#REF!,#REF!,#REF!",
        '"#DIV/0!",0,16,16',
        "#NAME?",
        "#n/a,,,",
        "#N/A,0,16,16 # why",
        "#WERT!,0,16,16",
        "#NV,#NV,#NV,#NV",
        "#####,0,16,16",
        "0,0,16,#N/A",
        "0,0,16,#48",
        "0,0,16#10,16",
        "0,0,lots,16",
    ],
)
def test_a_bad_row_is_never_taken_for_a_comment_or_a_title(read, header, place, row):
    lines = [header, *CSV[1 : place + 1], row, *CSV[place + 1 :]]
    with pytest.raises(InputError, match=f"line {place + 2}, column"):
        judge_trace(BOX, read(lines))


def test_a_hash_in_a_slice_name_is_kept(read):
    rows = [f"{16 * k},{32 * k},16,16,pass #{k}" for k in range(3)]
    assert judge_trace(BOX, read([f"{CSV[0]},slice", *rows])).verdict == "pass"


def test_two_comments_that_could_each_be_the_header_are_refused(read):
    lines = ["# src_offset,dst_offset,bytes,total_bytes", f"# {CSV[0]}", *CSV[1:]]
    with pytest.raises(InputError, match="either of lines 1 and 2"):
        judge_trace(BOX, read(lines))


def test_comments_cannot_go_on_for_ever(read, monkeypatch):
    monkeypatch.setattr(trace_files, "MAX_LINES_WITH_NO_ROW", 10)
    spaced = [line for row in CSV for line in (row, "#", "#", "#")]
    assert judge_trace(BOX, read(spaced)).verdict == "pass"
    with pytest.raises(InputError, match="line 15, is past the limit of 10 lines with no row"):
        judge_trace(BOX, read(CSV + ["#"] * 20))
