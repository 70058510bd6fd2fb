import csv
import json
from dataclasses import fields
from pathlib import Path

import pytest

from reader.asking.answer_sheet import QuestionResult, create_rows, write_rows
from reader.commands import main
from reader.inference.answers import Answer

TENANT, RENT = "Who is the tenant?", "How much is the rent?"


@pytest.fixture(autouse=True)
def contracts(tmp_path, monkeypatch, shared_reader):
    monkeypatch.setattr("reader.Reader.load", lambda *_, **__: shared_reader)
    monkeypatch.chdir(tmp_path)
    Path("contracts").mkdir()
    Path("contracts/a.txt").write_text("The tenant is Marta Lindqvist. The rent is 900 euros.")
    Path("contracts/b.txt").write_text("")
    Path("contracts/c.txt").write_text("The tenant is Omar Haddad. The rent is 750 euros.")
    Path("questions.txt").write_text(f"{TENANT}\n{RENT}\n")


def run_ask(*arguments):
    return main(["ask", "--questions", "questions.txt", *arguments])


def read_csv(name):
    with Path(name).open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize("source", [["contracts"], ["--index", "stored"]])
def test_per_file_writes_a_row_for_each_file_and_question(source):
    assert main(["index", "contracts", "--out", "stored"]) == 0
    assert run_ask(*source, "--per-file", "--out", "answers.csv") == 0
    rows = read_csv("answers.csv")
    assert [(Path(row["file"]).name, row["question"], row["text"].split(" ")[0]) for row in rows] == [
        ("a.txt", TENANT, "Marta"),
        ("a.txt", RENT, "900"),
        ("b.txt", TENANT, ""),
        ("b.txt", RENT, ""),
        ("c.txt", TENANT, "Omar"),
        ("c.txt", RENT, "750"),
    ]
    assert [row["document"] for row in rows] == list("001122")


def test_jsonl_rows_equal_the_answers_to_single_questions(capsys):
    assert run_ask("contracts/a.txt", "--out", "answers.jsonl", "--top-k", "2", "contracts/c.txt") == 0
    rows = list(map(json.loads, Path("answers.jsonl").read_text().splitlines()))
    assert set(rows[0]) == {"number", "question", *(field.name for field in fields(Answer))}
    assert main(["ask", "--json", RENT, "--top-k", "2", "contracts/a.txt", "contracts/c.txt"]) == 0
    expected = [{"number": 2, "question": RENT} | row for row in json.loads(capsys.readouterr().out)]
    assert [row for row in rows if row["question"] == RENT] == [
        pytest.approx(row, abs=1e-3) for row in expected
    ]


def test_below_min_score_a_row_keeps_its_score_and_has_no_text():
    assert run_ask("contracts", "--min-score", "1", "--out", "answers.csv") == 0
    rows = read_csv("answers.csv")
    assert [(row["question"], row["text"], row["start"]) for row in rows] == [
        (TENANT, "", ""),
        (RENT, "", ""),
    ]
    assert all(0 < float(row["score"]) < 1 for row in rows)


def test_without_an_output_file_each_result_is_printed_under_a_heading(capsys):
    assert run_ask("contracts/a.txt", "--per-file") == 0
    headings = [line for line in capsys.readouterr().out.splitlines() if line.startswith("#")]
    assert headings == [f"# {Path('contracts/a.txt')}: {question}" for question in (TENANT, RENT)]


def test_excel_reads_every_cell_as_the_text_that_it_is():
    answer = Answer("=1+1", 0, 4, 0.9, 0, "@SUM(A1) é", "+\udce9.txt", section="-A1")
    write_rows(list(create_rows([QuestionResult(1, "=A1?", [answer])], 0)), Path("answers.csv"))
    assert Path("answers.csv").read_bytes().startswith(b"\xef\xbb\xbfnumber,")
    (row,) = read_csv("answers.csv")
    cells = [row[column] for column in ("question", "text", "sentence", "file", "section")]
    assert cells == ["'=A1?", "'=1+1", "'@SUM(A1) é", "'+\\udce9.txt", "'-A1"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["contracts", "--out", "questions.txt"], "is also an input"),
        (["contracts", "--out", "contracts/terms.csv"], "is also an input"),
        (["--index", "stored", "--out", "contracts/terms.csv"], "is also an input"),
        (["--index", "stored", "--out", "stored/index.sqlite"], "is also an input"),
        (["contracts", "--out", "answers.xlsx"], "name a .csv or .jsonl file"),
        (["contracts", "--index", "stored"], "--index cannot be combined"),
        (["--index", "contracts"], "is not an index"),
    ],
)
def test_a_refused_command_changes_no_file(arguments, cause, capsys, tmp_path):
    Path("contracts/terms.csv").write_text("Term,Value\nDeposit,300\n")
    assert main(["index", "contracts", "--out", "stored"]) == 0

    def read_files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    expected = read_files()
    assert run_ask(*arguments) == 2
    assert cause in capsys.readouterr().err
    assert read_files() == expected
