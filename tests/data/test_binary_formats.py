import csv
import subprocess
import sys
import zipfile

import pytest
lazy import openpyxl
lazy import pyarrow
lazy import pyarrow.parquet as pyarrow_parquet

from embeddings.errors import InputError
from reader.data import text
from reader.data.loading import load_examples, load_with_diagnostics
from reader.data.schema import Cause

HEADER = ["Question", "Context", "Answer"]


def write_workbook(path, **rows_by_sheet):
    workbook = openpyxl.Workbook()
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        sheet.sheet_state = "hidden" if name == "Hidden" else "visible"
        for row in rows:
            sheet.append(row)
    workbook.save(path)
    return path


def write_parquet(path, rows):
    pyarrow_parquet.write_table(pyarrow.Table.from_pylist(rows), path)
    return path


def test_a_workbook_gives_the_examples_of_its_csv(sample, tmp_path):
    header, *rows = csv.reader((sample / "sample.csv").read_text(encoding="utf-8").splitlines())
    path = write_workbook(
        tmp_path / "sample.xlsx",
        Guide=[["Fill in the next two sheets."]],
        First=[["Round 1"], [], header, *rows[:5], []],
        Second=[[None, *reversed(row)] for row in [header, *rows[5:]]],
        Hidden=[header, ["Old?", "old", "old"]],
    )
    examples, diagnostics = load_with_diagnostics(path)
    assert examples == load_examples(sample / "sample.csv")
    skipped = [diagnostic.id for diagnostic in diagnostics if diagnostic.cause is Cause.OTHER_SHEET]
    assert skipped == ["sheet 'Guide', which lacks the required columns", "hidden sheet 'Hidden'"]


def test_typed_cells_are_read_as_text(tmp_path):
    rows = [[1, "When?", "In 1990.", 1990, 3, False], [2, "Cost?", "It is 0.3.", 0.1 + 0.2, "#N/A", False]]
    path = write_workbook(tmp_path / "a.xlsx", Data=[["Id", *HEADER, "Start", "Impossible"], *rows])
    assert [(e.id, e.answers, e.spans) for e in load_examples(path)] == [
        ("1", ("1990",), ((3, 7),)),
        ("2", ("0.3",), ((6, 9),)),
    ]


def test_a_workbook_error_names_the_sheet_and_the_row(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx", Guide=[["Hello"]], Data=[[], ["Question", "Review"], ["Q?", "a"]]
    )
    with pytest.raises(InputError, match="sheet 'Data', row 2: no context or answer column among 'Question'"):
        load_examples(path)


def test_a_workbook_with_a_corrupt_member_is_refused(tmp_path):
    path = write_workbook(tmp_path / "a.xlsx", Data=[HEADER, ["Q?", "a", "a"]])
    with zipfile.ZipFile(path) as archive:
        member = archive.infolist()[0]
    content = bytearray(path.read_bytes())
    content[member.header_offset + len(member.FileHeader())] = 0xFF  # An invalid type of deflate block.
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"a\.xlsx: not a readable workbook"):
        load_examples(path)


def test_the_size_limit_applies_to_the_unpacked_workbook(tmp_path, monkeypatch):
    path = write_workbook(tmp_path / "a.xlsx", Data=[HEADER, ["Q?", "a " * 15_000, "a"]])
    monkeypatch.setattr(text, "MAX_BYTES", 2 * path.stat().st_size)
    with pytest.raises(InputError, match="over the limit"):
        load_examples(path)


def test_parquet_gives_the_examples_of_its_json(sample, tmp_path):
    expected = load_examples(sample / "dev.json")
    rows = [
        {"id": e.id, "title": e.title, "context": e.context, "question": e.question}
        | {"answers": {"text": e.answers, "answer_start": [start for start, _ in e.spans]}}
        for e in expected
    ]
    assert load_examples(write_parquet(tmp_path / "dev.parquet", rows)) == expected


def test_parquet_may_hold_float_starts_and_columnar_mrqa_spans(tmp_path):
    row = {"question": "Q?", "context": "up up", "answers": ["up"]}
    detected = {"text": ["up"], "char_spans": [{"start": [3], "end": [4]}]}
    for fields in ({"answer_start": 3.0}, {"detected_answers": detected}):
        assert load_examples(write_parquet(tmp_path / "a.parquet", [row | fields]))[0].spans == ((3, 5),)


def test_parquet_dates_and_times_are_read_as_text(tmp_path):
    columns = {"question": ["When?"], "context": ["On 1970-01-02."], "answer": pyarrow.array([1], "date32")}
    columns["created"] = pyarrow.array([1_700_000_000_123_456_789], pyarrow.timestamp("ns", "UTC"))
    columns["expires"] = pyarrow.array([2**63 - 1], pyarrow.timestamp("us"))  # A database's "infinity".
    columns["elapsed"] = pyarrow.array([1], pyarrow.duration("ns"))
    pyarrow_parquet.write_table(pyarrow.table(columns), tmp_path / "a.parquet")
    assert load_examples(tmp_path / "a.parquet")[0].spans == ((3, 13),)


def test_parquet_without_its_extra_gives_the_install_command(tmp_path):
    (tmp_path / "a.parquet").write_bytes(b"PAR1")
    script = "import sys, reader.commands as c; sys.modules['pyarrow'] = None; sys.exit(c.main(sys.argv[1:]))"
    command = [sys.executable, "-c", script, "convert", tmp_path / "a.parquet"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (
        2,
        'error: pyarrow is not installed; run pip install ".[parquet]"\n',
    )


def test_sparse_workbook_is_refused_before_its_cells_are_allocated(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"], workbook.active["XFD1048576"] = "Question", "stray"
    workbook.save(tmp_path / "sparse.xlsx")
    with pytest.raises(ValueError, match="delete its outlying cells"):
        load_examples(tmp_path / "sparse.xlsx")
