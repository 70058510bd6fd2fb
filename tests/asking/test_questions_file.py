import io

import openpyxl
import pytest

from reader import InputError
from reader.asking.questions import read_questions

QUESTIONS = ["Who, if anyone, signed?", "When does the café open?", 'What is a "unit"?']
QUOTED = ['"Who, if anyone, signed?"', QUESTIONS[1], '"What is a ""unit""?"']


def create_workbook(**rows_by_sheet):
    workbook, stream = openpyxl.Workbook(write_only=True), io.BytesIO()
    for name, rows in rows_by_sheet.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(stream)
    return stream.getvalue()


@pytest.fixture
def read_content(tmp_path):
    def write_and_read(name, content):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_questions(tmp_path / name)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("q.txt", "\n".join(QUESTIONS)),
        ("q.txt", "\ufeffQuestions\r\n---\r\n" + " \r\n\r\n".join(QUESTIONS)),
        ("q", "\r".join(QUESTIONS)),
        ("q.txt", "Id\tQuestion\n" + "".join(f"1\t{cell}\n" for cell in QUOTED)),
        ("q.csv", "\n".join(QUOTED)),
        ("q.csv", "sep=;\n" + "\n".join(QUOTED)),
        ("q.csv", "\n".join(QUESTIONS)),
        ("q.csv", "Audit 2027\n\nquestion\n" + "\n".join(QUESTIONS)),
        ("q.CSV", "\ufeffAudit;\r\n;\r\nNo;QUESTION \r\n" + "".join(f"1;{cell}\r\n;\r\n" for cell in QUOTED)),
        ("q.csv", 'question,owner\n"Who, if anyone,\nsigned?",Ann\n,Bo\n' + ",\n".join(QUOTED[1:])),
        ("q.xlsx", {"A": [[cell] for cell in QUESTIONS]}),
        ("q.xlsx", {"A": [["Notes"]], "B": [["Audit"], [], ["No", "Question"], *enumerate(QUESTIONS)]}),
    ],
)
def test_each_saved_form_gives_the_same_questions(read_content, name, content):
    assert (
        read_content(name, create_workbook(**content) if isinstance(content, dict) else content) == QUESTIONS
    )


def test_a_repeated_question_is_kept_and_a_blank_cell_is_reported(read_content, caplog):
    assert read_content("q.csv", "id,question\n1,Who?\n2,\n3,Who?\n") == ["Who?", "Who?"]
    assert "line 3 has no question" in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("q.txt", " \n", "has no questions"),
        ("q.txt", "Who?\n" + "x" * 2001, "line 2: the question has 2,001 characters"),
        ("q.txt", "Café?".encode("cp1252"), "not UTF-8"),
        ("q.txt", "Who?".encode("utf-16-le"), "UTF-16, not UTF-8"),
        ("q.csv", "Audit\nid,prompt\n1,Who?\n", "no column named 'question'"),
        ("q.csv", "question,query\nWho?,When?\n", "two columns"),
        ("q.csv", 'question\nWho?\n"When?\nWhere?\n', "line 3"),
        ("q.xlsx", "Who?", "cannot be parsed as a workbook"),
        ("q.jsonl", '{"question": "Who?"}', "unsupported format"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(read_content, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_content(name, content)


def test_a_question_that_contains_a_column_name_is_not_a_header(read_content):
    expected = ["Who signed?", "Is it a command, query, or event? (v2)", "When, if ever, is it sent?"]
    assert read_content("q.txt", "\n".join(expected)) == expected
    assert read_content("q.csv", "Question,Answered?\nWho signed?,no") == ["Who signed?"]


def test_a_directory_is_refused_with_the_fix(tmp_path):
    with pytest.raises(InputError, match="name a file"):
        read_questions(tmp_path)
