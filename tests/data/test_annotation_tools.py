import csv
import io
import json

import pytest

from reader.data.loading import load_with_diagnostics
from reader.data.schema import Cause

CONTEXT, QUESTION = "At six or six\nsharp, the gate shuts.", "When does it shut?"
DATA = {"text": CONTEXT, "question": QUESTION}
REGION = {"start": 10, "end": 13, "text": "six", "labels": ["Answer"]}
OTHER_REGION = {"start": 10, "end": 19, "text": "six\\nsharp", "labels": ["Answer"]}
HAYSTACK_HEADER = ["answer_id", "document_id", "question_id", "text", "answer_start", "question", "context"]


def make_annotation(value, from_name="answer", **fields):
    return {"result": [{"value": value, "from_name": from_name, "to_name": "text"}]} | fields


def format_csv(rows, delimiter=","):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(rows)
    return text.getvalue()


@pytest.fixture
def load_export(tmp_path):
    def load_export(content, **options):
        path = tmp_path / ("export.csv" if isinstance(content, str) else "export.json")
        path.write_bytes((content if isinstance(content, str) else json.dumps(content)).encode())
        return load_with_diagnostics(path, **options)

    return load_export


EXPORTS = {
    "Label Studio JSON": [{"id": 7, "data": DATA, "annotations": [make_annotation(REGION)]}],
    "Label Studio 0.x": [{"id": 7, "data": DATA, "completions": [make_annotation(REGION, "label")]}],
    "Label Studio, no text": [
        {"id": 7, "data": DATA, "annotations": [make_annotation({"start": 10, "end": 13})]}
    ],
    "Label Studio storage": make_annotation(REGION, id=1, task={"id": 7, "data": DATA}),
    "Label Studio JSON-MIN": [DATA | {"id": 7, "answer": [REGION], "annotation_id": 1}],
    "Label Studio CSV": format_csv([["answer", "id", *DATA], [json.dumps([REGION]), 7, *DATA.values()]]),
    "Label Studio TSV": format_csv(
        [["ID", "TEXT", "QUESTION", "LABEL"], [7, *DATA.values(), json.dumps([REGION])]], "\t"
    ),
    "doccano": DATA | {"id": 7, "label": [[10, 13, "answer"]], "Comments": []},
    "doccano, relations": DATA
    | {"id": 7, "entities": [{"label": "a", "start_offset": 10, "end_offset": 13}]},
    "doccano, data": {"id": 7, "data": CONTEXT, "question": QUESTION, "label": [[10, 13, "answer"]]},
    "doccano, meta": {"id": 7, "text": CONTEXT, "meta": {"question": QUESTION}, "labels": [[10, 13, "a"]]},
    "Haystack CSV": format_csv([HAYSTACK_HEADER, [1, 2, 7, "six", 10, QUESTION, CONTEXT]], ";"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_every_export_gives_the_same_example(load_export, name):
    (example,), diagnostics = load_export(EXPORTS[name])
    assert (example.id, example.question, example.context) == ("7", QUESTION, CONTEXT)
    assert (example.answers, example.spans, diagnostics) == (("six",), ((10, 13),), [])


@pytest.mark.parametrize(
    "export",
    [
        [{"id": 7, "data": DATA, "annotations": [make_annotation(REGION), make_annotation(OTHER_REGION)]}],
        [DATA | {"id": 7, "answer": [region]} for region in (REGION, OTHER_REGION)],
        format_csv(
            [HAYSTACK_HEADER, *([1, 2, 7, text, 10, QUESTION, CONTEXT] for text in ("six", "six\nsharp"))]
        ),
    ],
    ids=["JSON", "JSON-MIN", "Haystack"],
)
def test_several_annotations_are_gold_answers_of_one_question(load_export, export):
    (example,), _ = load_export(export)
    assert (example.answers, example.spans) == (("six", "six\nsharp"), ((10, 13), (10, 19)))


def test_a_haystack_question_asked_of_two_documents_is_two_examples(load_export):
    rows = [[1, 2, 7, "six", 10, QUESTION, CONTEXT], [2, 3, 7, "ten", 3, QUESTION, "At ten."]]
    examples, _ = load_export(format_csv([HAYSTACK_HEADER, *rows]))
    assert [(example.id, example.answers) for example in examples] == [("7", ("six",)), ("7-2", ("ten",))]


def test_cancelled_annotations_predictions_and_choices_are_not_labels(load_export):
    annotations = [
        make_annotation(REGION, was_cancelled=True),
        make_annotation({"choices": ["hard"]}, "level"),
    ]
    task = {"id": 7, "data": DATA, "annotations": annotations, "predictions": [make_annotation(REGION)]}
    (example,), diagnostics = load_export([task])
    assert not example.labelled
    assert [diagnostic.cause for diagnostic in diagnostics] == [Cause.UNLABELLED]


@pytest.mark.parametrize(("columns", "expected"), [((), "six"), (["answer=evidence"], "six\nsharp")])
def test_only_the_answer_control_is_read(load_export, columns, expected):
    annotation = {
        "result": make_annotation(OTHER_REGION, "evidence")["result"] + make_annotation(REGION)["result"]
    }
    (example,), _ = load_export([{"data": DATA, "annotations": [annotation]}], columns=columns)
    assert example.answers == (expected,)


@pytest.mark.parametrize("span", [[8, 12], [6, 10]], ids=["UTF-16 units", "characters"])
def test_a_span_without_text_is_correct_after_emoji(load_export, span):
    (example,), _ = load_export(
        {"text": "🚲🚲 at noon today", "question": "When?", "label": [[*span, "answer"]]}
    )
    assert (example.answers, example.spans) == (("noon",), ((6, 10),))


def test_a_span_without_text_is_reported_if_it_splits_a_word(load_export):
    rows = [DATA | {"id": 1, "label": [[10, 12, "a"]]}, DATA | {"id": 2, "text": "", "label": [[0, 2, "a"]]}]
    _, diagnostics = load_export(rows)
    assert {item.id: item.cause for item in diagnostics} == {"1": Cause.SPLIT_WORD, "2": Cause.NO_CONTEXT}
