import os
import threading
import time

import pytest
from support import pattern

from dmabench.errors import InputError
from dmabench.verify.trace import judge_trace
from dmabench.verify.trace_files import TraceFile

COPY = pattern(shape=[2, 1000], src={"strides": [1024, 1]})
PLAIN = "dst_offset,src_offset,bytes,total_bytes\n0,0,1000,\n1000,1024,1000,2000\n"
SAVED = {
    "semicolons": PLAIN.replace(",", ";").encode(),
    "tabs": PLAIN.replace(",", "\t").encode(),
    "spaces": PLAIN.replace(",", " , ").encode(),
    "BOM and CRLF": PLAIN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": PLAIN.replace("\n", "\r").encode(),
    "UTF-16": PLAIN.replace(",", "\t").encode("utf-16"),
    "letter case": PLAIN.title().replace("_", " ").encode(),
    "blank rows": PLAIN.replace("\n", "\n\n,,,\n").encode(),
    "title": ('sep=,\nRun 7; "bytes, größe\n\n' + PLAIN).encode("cp1252"),
    "comments": (PLAIN + "# done, at last\n").encode(),
    "hex": PLAIN.replace("1024", "0X400").replace("2000", "0x7d0").encode(),
    "data frame": b",dst_offset,src_offset,bytes,total_bytes\n0,0,0,1000,\n1,1000,1024,1000,2000.0",
    "extra columns": b"note,bytes,dst_offset,src_offset,total_bytes\n#1,1000,0,0\n"
    b'"a,\nb","1000",1000,1024,2000,\n',
    "JSON Lines": b'{"Dst_Offset": 0, "src_offset": 0, "bytes": 1000, "total_bytes": null}\n\n'
    b'{"dst_offset": 1000, "src_offset": "0x400", "bytes": 1000.0, "total_bytes": 2000, "t": []}',
}


@pytest.fixture
def file(tmp_path):
    return tmp_path / "trace.csv"


@pytest.mark.parametrize("name", SAVED)
def test_traces_as_people_save_them(file, name):
    file.write_text(PLAIN)
    expected = list(TraceFile(file).entries())
    file.write_bytes(SAVED[name])
    assert list(TraceFile(file).entries()) == expected
    assert judge_trace(COPY, TraceFile(file)).verdict == "pass"


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (PLAIN.replace("1024", "lots"), r"line 3, column 2 \(src_offset\): 'lots' is not"),
        (PLAIN.replace("1024", "1.024"), r"line 3, column 2 \(src_offset\): '1.024' is not"),
        (PLAIN.replace("2000", "2.000"), r"line 3, column 4 \(total_bytes\)"),
        (PLAIN.replace("2000", "2,000"), "line 3, column 5: the header has only 4 columns"),
        (PLAIN.replace("\n1000", "\n#VALUE!"), r"line 3, column 1 \(dst_offset\)"),
        (PLAIN.replace("0,0,1000", "0,0,-1"), r"line 2, column 3 \(bytes\): cannot be negative"),
        (PLAIN + "5,", r"line 4, column 3 \(bytes\): is empty"),
        (PLAIN + '"5,5,5\n', "line 4, unexpected end of data"),
        ("dst_offset,src_offset,bytes,rows\n0,0,1,2", "line 2, column dst_pitch: is empty"),
        ("dst_offset,bytes,value\n0,2,102", r"line 2, column 3 \(value\)"),
        ("dst_offset,bytes,Bytes\n", "column bytes: is there twice"),
        ("dst_offset,bytes\n0,1000\n", "no src_offset column"),
        ("0,0,1000\n", "found no header"),
        ("dst_offset,bytes,value\n0,2,0x0102", "either byte order"),
        ('[0] {"dst_offset": 5, "bytes": 1}\n{"bytes": 0}', "line 1, column 1: is not one JSON"),
        ('{"bytes": 0}\n{"bytes": tru', "line 2, column 11: is not JSON"),
        ('{"bytes": true}', "line 1, column bytes: True is not"),
        ('{"bytes": 0}\n[]', "line 2, column 1: is not one JSON object"),
        pytest.param("x" * (2 << 20), "line 1, is longer than the limit", id="endless line"),
    ],
)
def test_an_unreadable_cell_gives_its_line_and_column(file, content, words):
    file.write_text(content)
    with pytest.raises(InputError, match=words):
        judge_trace(COPY, TraceFile(file))


def test_a_counter_column_that_is_never_filled_in_is_a_finding(file):
    file.write_text(PLAIN.replace("2000", ""))
    assert [f.kind for f in judge_trace(COPY, TraceFile(file)).findings] == ["byte-count"]


@pytest.mark.parametrize("content", [PLAIN.splitlines()[0], ""])
def test_a_trace_with_no_rows_passes_only_an_empty_pattern(file, content):
    file.write_text(content)
    assert judge_trace(pattern(shape=[0]), TraceFile(file)).verdict == "pass"
    assert [f.kind for f in judge_trace(COPY, TraceFile(file)).findings] == ["missing"]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be", "utf-8-sig"])
def test_a_pipe_that_starts_with_one_byte_is_decoded_rightly(file, encoding):
    os.mkfifo(file)
    content = PLAIN.encode(encoding)

    def trickle():
        with file.open("wb", buffering=0) as pipe:
            for piece in (content[:1], content[1:2], content[2:]):
                pipe.write(piece)
                time.sleep(0.05)

    threading.Thread(target=trickle, daemon=True).start()
    assert judge_trace(COPY, TraceFile(file)).verdict == "pass"


@pytest.mark.parametrize(
    ("columns", "rows", "verdict", "notes"),
    [
        ("total_bytes,value", "0,4,4,ab\n4,4,8,ab", "pass", []),
        ("total_bytes,value,src_offset", "0,4,4,ab\n4,4,8,,0\n0,0,8", "pass", []),
        ("total_bytes,value", "0,4,4,ab\n4,4,8,", "pass", ["not checked in 1 memset row "]),
        ("total_bytes,value", "0,4,4,00\n4,4,8,", "fail", ["not checked in 1 memset row "]),
        ("total_bytes", "0,8,8", "pass", ["no value column"]),
        ("pattern", "0,8,ab", "pass", ["no value column", "no total_bytes column"]),
    ],
)
def test_what_a_fill_left_unchecked_is_noted(file, columns, rows, verdict, notes):
    file.write_text(f"dst_offset,bytes,{columns}\n{rows}")
    result = judge_trace(pattern(op="fill", shape=[8], value="ab"), TraceFile(file))
    assert result.verdict == verdict
    assert all(words in note for words, note in zip(notes, result.notes, strict=True))


def test_a_copy_needs_no_value(file):
    file.write_text(PLAIN)
    assert judge_trace(COPY, TraceFile(file)).notes == ()
