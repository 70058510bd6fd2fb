import csv
import gzip
import io
import json
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.errors import InputError
from reader.data import text
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.writing import write_squad

TEXT = st.text(st.characters(codec="utf-8") | st.sampled_from(',;\t"\r\n 🚲'), max_size=12)
NON_BLANK_TEXT = TEXT.map(str.strip).filter(bool)


@st.composite
def generate_examples(draw):
    examples = []
    for number in range(draw(st.integers(1, 3))):
        before, answer = draw(TEXT), draw(NON_BLANK_TEXT)
        example = Example(str(number), draw(NON_BLANK_TEXT), before + answer + draw(TEXT), dataset="set")
        spans = ((len(before), len(before) + len(answer)),)
        labelled = replace(example, answers=(answer,), spans=spans)
        examples.append(draw(st.sampled_from([labelled, example, replace(example, impossible=True)])))
    return examples


def make_flat_row(example):
    answers = {"text": list(example.answers), "answer_start": [start for start, _ in example.spans]}
    return {
        "id": example.id,
        "question": example.question,
        "context": example.context,
        "answers": answers,
        "is_impossible": example.impossible,
    }


def format_jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def format_mrqa(examples):
    def make_passage(example):
        detected = [{"text": example.context[a:b], "char_spans": [[a, b - 1]]} for a, b in example.spans]
        question = {"qid": example.id, "question": example.question, "is_impossible": example.impossible}
        labels = {"answers": example.answers, "detected_answers": detected}
        return {"context": example.context, "qas": [question | labels]}

    return format_jsonl([{"header": {"dataset": "set"}}, *map(make_passage, examples)])


def format_sheet(rows, **dialect):
    sheet = io.StringIO()
    csv.writer(sheet, **dialect).writerows(rows)
    return sheet.getvalue()


def make_sheet_rows(examples):
    yield ["ID", "Question", "Context", "Answer", "Answer start", "Is impossible"]
    for e in examples:
        yield [
            e.id,
            e.question,
            e.context,
            "".join(e.answers),
            e.spans[0][0] if e.spans else "",
            e.impossible,
        ]


FORMATS = {
    "rows.json": lambda examples: json.dumps([make_flat_row(example) for example in examples]),
    "wrapped.json": lambda examples: json.dumps({"data": [make_flat_row(example) for example in examples]}),
    "rows.jsonl": lambda examples: format_jsonl(map(make_flat_row, examples)),
    "mrqa.jsonl": format_mrqa,
    "comma.csv": lambda examples: format_sheet(make_sheet_rows(examples)),
    "semicolon.csv": lambda examples: format_sheet(make_sheet_rows(examples), delimiter=";"),
    "tab.tsv": lambda examples: format_sheet(make_sheet_rows(examples), delimiter="\t"),
}


@pytest.fixture(scope="module")
def load_content(tmp_path_factory):
    directory = tmp_path_factory.mktemp("formats")

    def load_content(content, name="set.csv"):
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_examples([str(directory / name)])

    return load_content


@pytest.mark.parametrize("format_name", FORMATS)
@given(examples=generate_examples(), compressed=st.booleans(), extension=st.booleans())
def test_every_format_gives_the_same_examples(load_content, format_name, examples, compressed, extension):
    content = FORMATS[format_name](examples).encode()
    name = "set" + extension * ("." + format_name.split(".")[1] + compressed * ".gz")
    assert load_content(gzip.compress(content) if compressed else content, name) == examples


@given(examples=generate_examples(), title=TEXT)
def test_written_squad_reads_back_the_same(tmp_path_factory, examples, title):
    examples += [
        replace(examples[0], id="variant", original="0", title=title, dataset="other"),
        Example("absent", "Q?", "a b a", ("c", "a", "a"), ((4, 5), (0, 1)), dataset="set"),
        Example("aliases", "Q?", "a b a", ("B", "a"), ((2, 3),), dataset="set"),
    ]
    path = tmp_path_factory.getbasetemp() / "written.json"
    write_squad(examples, path)
    assert load_examples([str(path)]) == examples


def test_a_dataset_named_after_a_latin_1_file_name_is_written(tmp_path):
    examples = [Example("q", "When?", "At noon.", dataset=b"caf\xe9".decode(errors="surrogateescape"))]
    write_squad(examples, tmp_path / "written.json")
    assert load_examples(tmp_path / "written.json") == examples


SHEET_VARIANTS = {
    "semicolons": lambda rows: format_sheet(rows, delimiter=";"),
    "tabs": lambda rows: format_sheet(rows, delimiter="\t"),
    "all quoted": lambda rows: format_sheet(rows, quoting=csv.QUOTE_ALL),
    "old Mac lines": lambda rows: format_sheet(rows, lineterminator="\r"),
    "byte-order mark": lambda rows: "\ufeff" + format_sheet(rows),
    "upper case": lambda rows: format_sheet([[f"{cell.upper()} " for cell in rows[0]], *rows[1:]]),
    "empty rows": lambda rows: format_sheet([[], rows[0], ["", " ", ""], *rows[1:], [], ["", "", ""]]),
    "title": lambda rows: format_sheet([["[Draft] Questions, 2nd round"], [], *rows], delimiter=";"),
    "separator hint": lambda rows: "sep=;\n" + format_sheet(rows, delimiter=";"),
    "other columns": lambda rows: format_sheet(["", *reversed(row), "note"] for row in rows),
    "repeated header": lambda rows: format_sheet([*rows[:3], rows[0], *rows[3:]]),
    "joined exports": lambda rows: "".join(
        "\ufeff" + format_sheet([rows[0], *part]) for part in (rows[1:3], rows[3:])
    ),
    "merged cells": lambda rows: format_sheet([*rows[:2], [rows[2][0], "", rows[2][2]], *rows[3:]]),
    "spaced": lambda rows: "\n".join(", ".join(format_sheet([[c]]).strip() for c in row) for row in rows),
}


@pytest.mark.parametrize("variant", SHEET_VARIANTS)
def test_the_sample_sheet_saved_another_way_is_the_same(load_content, sample, variant):
    rows = list(csv.reader((sample / "sample.csv").read_text(encoding="utf-8").splitlines()))
    examples = load_content(SHEET_VARIANTS[variant](rows), "sample.csv")
    assert examples == load_examples([str(sample / "sample.csv")])
    assert [[e.question, e.context, e.context[slice(*e.spans[0])]] for e in examples] == rows[1:]


@pytest.mark.parametrize("cell", ["0071", "3.50", "1e3", "NA", "None", "TRUE", "=A1", "[1]", "01/02/2024"])
def test_cells_stay_the_text_that_was_typed(load_content, cell):
    assert load_content(f"Question,Context,Answer\nWhich?,It is {cell} now,{cell}")[0].answers == (cell,)


def test_a_json_number_keeps_its_spelling(load_content):
    assert load_content('{"question": "Q?", "context": "a 3.50", "answer": 3.50}', "n.json")[0].spans == (
        (2, 6),
    )


def test_several_answer_columns_are_several_gold_answers(load_content):
    (example,) = load_content("Question,Context,Answer 1,Answer 2,Answer 3\nQ?,at noon,noon,,at noon")
    assert example.answers == ("noon", "at noon")


@pytest.mark.parametrize(
    ("answers", "starts", "expected"),
    [
        ("['up']", "[6]", [(6, 8)]),
        ('["up", "it\'s"]', "[6, 9]", [(6, 8), (9, 13)]),
        ("['up' \"it's\"\n 'go']", "[ 6  9 14]", [(6, 8), (9, 13), (14, 16)]),  # NumPy prints no commas.
        ("[np.str_('up')]", "[np.int64(6)]", [(6, 8)]),
        ('["\\ud83d\\udeb2"]', "", [(17, 18)]),
        ("up", "[6]", [(6, 8)]),
        ("[]", "[]", []),
        ("{'text': array(['up'], dtype='<U2'), 'answer_start': array([6], dtype=int32)}", "", [(6, 8)]),
        ("[{'text': 'up', 'answer_start': 6}\n {'text': 'go', 'answer_start': 14}]", "", [(6, 8), (14, 16)]),
        ("['x']", "", [(19, 24)]),  # The context holds the brackets too.
    ],
)
def test_list_cells_are_read_as_lists(load_content, answers, starts, expected):
    header = ["question", "context", "answers.text", "answers.answer_start"]
    (example,) = load_content(format_sheet([header, ["Q?", "up up up it's go 🚲 ['x']", answers, starts]]))
    assert list(example.spans) == expected
    assert len(example.answers) == len(expected)


def test_a_multi_line_context_with_commas_is_one_row(load_content):
    (example,) = load_content('Question,Answer,Context\nWho?,Ann,"Bob came\nthen Cy, Di, Ann"')
    assert example.answers == ("Ann",)


def test_a_blank_context_is_not_filled_by_a_match_inside_a_word(load_content):
    assert len(load_content(HEADER + "When?,The shop shuts at six.,six\nWho?,,he")) == 1


@pytest.mark.parametrize("name", ["set.csv", "set.json"])
def test_a_column_named_original_does_not_mark_variants(load_content, name):
    row = {"Question": "Q?", "Context": "a", "Answer": "a", "Original": "yes"}
    content = json.dumps([row]) if name == "set.json" else format_sheet([row, row.values()])
    assert load_content(content, name)[0].original is None


def test_a_long_context_fits_in_a_cell(load_content):
    assert load_content(f"Question,Context,Answer\nQ?,{'word ' * 50_000}end,end")[0].spans == (
        (250_000, 250_003),
    )


HEADER = "Question,Context,Answer\n"
INVALID_FILES = [
    ("cut.json", '{"data": [\n{"title": "Dep', "line 2, column 11: the JSON is cut short"),
    ("cut.jsonl", '{"header": {}}\n\n{"context": ', "line 3, column 13: the JSON is cut short"),
    ("comma.json", '{"data": [1,]}', "line 1, column 13: invalid JSON|line 1, column 12: invalid JSON"),
    ("empty", "", "line 1: the file is empty"),
    ("none.json", '{"data": []}', "holds no question"),
    ("predictions.json", '{"q1": "noon"}', "line 1: no question or context field among 'q1'"),
    ("rows.jsonl", '{"question": "Q?", "context": "a"}\n{"question": "Q?"}', "line 2: no context field"),
    ("list.json", '[{"question": "Q?", "context": ["a"]}]', r"line 1\[0\]: context is \['a'\]"),
    ("start.csv", "Question,Context,Answer,Start\nQ?,a,a,1.5", "line 2: answer_start is '1.5'"),
    ("truth.csv", "Question,Context,Answer,Impossible\nQ?,a,,maybe", "line 2: is_impossible is 'maybe'"),
    ("column.csv", "Title\nQuestion;Answer\nQ?;a", "line 2: no context column among 'Question', 'Answer'"),
    ("twice.csv", "Question,Context,Passage,Answer\nQ?,a,b,a", "line 1: two columns could be the context"),
    ("wide.csv", HEADER + 'Q?,"a\nb",a\nQ?,a, b,a', "line 4: 4 cells under 3 column names"),
    ("open.csv", HEADER + 'Q?,a,a\nQ?,"a,a\nQ?,b,b', "line 3: a cell begins with a double quote"),
    (
        "quote.tsv",
        'Question\tContext\tAnswer\nQ?\t"Up" is a film\tfilm',
        "line 2: a cell begins with a double",
    ),
    ("joined.tsv", 'Question\tContext\tAnswer\nx\t"a\ta\ny\tb\tb\nz\t9"\t9', "line 2: .* joins 3 rows"),
    ("joined.csv", HEADER + 'Q?,a,a\nWho?,"a,a\nHow wide?,9",9', "line 3: .* joins 2 rows"),
    ("list.csv", HEADER + "Q?,a,['a", "line 2: the list or object in a cell is malformed"),
    ("deep.csv", HEADER + "Q?,a," + "[" * 3000 + "]" * 3000, "line 2: the answers are nested too deeply"),
    ("span.jsonl", '{"text": "a", "question": "Q?", "label": [[0, 9, "x"]]}', "line 1: the span from 0 to 9"),
    ("digits.json", "[" + "1" * 5000 + "]", "line 1: a number has too many digits"),
    ("cut.parquet", b"PAR1", "not a readable Parquet file"),
    ("latin.csv", (HEADER + "Q?,café,café").encode("cp1252"), "line 2: not UTF-8"),
    ("book.xlsx", b"PK\x03\x04", "not a readable workbook"),
    ("cut.gz", gzip.compress(HEADER.encode())[:-6], "gzip is truncated"),
    ("deep.json", "[" * 40 + "]" * 40, "nested too deeply, over the limit of 32"),
    ("deeper.json", "[" * 200_000, "nested too deeply, over the limit of 32"),
]


@pytest.mark.parametrize(
    ("name", "content", "message"), INVALID_FILES, ids=[case[0] for case in INVALID_FILES]
)
def test_a_bad_file_is_refused_with_its_name_location_and_cause(load_content, name, content, message):
    with pytest.raises(InputError, match=message) as error:
        load_content(content, name)
    assert f"{name}: " in str(error.value)
    assert "\n" not in str(error.value)


def test_a_small_gzip_of_something_huge_is_refused(load_content):
    with pytest.raises(InputError, match="250 times its size"):
        load_content(gzip.compress(b" " * 2**24) * 200, "huge.gz")


@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_a_file_over_the_size_limit_is_refused(load_content, monkeypatch, compress):
    monkeypatch.setattr(text, "MAX_BYTES", text.MEBIBYTE)
    with pytest.raises(InputError, match="over the limit of 1 MiB"):
        load_content(compress(b" " * (text.MEBIBYTE + 1)))
