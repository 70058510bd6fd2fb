import math
from pathlib import Path

import pytest
from haystack import Document, Pipeline
from haystack.utils import ComponentDevice

from reader import InputError
from reader.integrations.haystack import ExtractiveReader

QUESTION = "Who designed the bridge?"
SENTENCE = "The bridge was designed by Marta Lindqvist in 1931."
DOCUMENTS = [
    Document(content=None),
    Document(content="The depot opens at noon."),
    Document(content=f"The river is wide.\n\n\f{SENTENCE}\n\n\fIt is grey.", meta={"page_number": 4}),
]


@pytest.fixture(scope="module")
def component():
    return ExtractiveReader(top_k=3)


def test_manual_example_answers_from_the_retrieved_document(run_example):
    answer = run_example("Haystack")["answer"]
    assert (answer.data, answer.document.meta) == ("Marta Lindqvist", {"name": "bridge.txt"})


def test_answer_locates_its_span(component):
    answer = component.run(QUESTION, DOCUMENTS)["answers"][0]
    assert (answer.query, answer.document, answer.context) == (QUESTION, DOCUMENTS[2], SENTENCE)
    span = answer.document_offset
    assert answer.data == answer.document.content[span.start : span.end] == "Marta Lindqvist"
    assert answer.meta == {"answer_page_number": 5}


def test_no_answer_is_ranked_with_the_top_k(component):
    answers = component.run(QUESTION, DOCUMENTS)["answers"]
    scores = [answer.score for answer in answers]
    assert len(answers) == 4
    assert scores == sorted(scores, reverse=True)
    (null_score,) = (answer.score for answer in answers if answer.data is None)
    assert null_score == pytest.approx(math.prod(1 - answer.score for answer in answers if answer.data))


def test_run_options_override_the_constructor(component):
    for options in ({"top_k": 1, "no_answer": False}, {"score_threshold": 0.5}):
        answers = component.run(QUESTION, DOCUMENTS, **options)["answers"]
        assert [answer.data for answer in answers] == ["Marta Lindqvist"]


def test_documents_without_text_give_no_span(component):
    assert component.run(QUESTION, []) == {"answers": []}
    (answer,) = component.run(QUESTION, DOCUMENTS[:1])["answers"]
    assert (answer.data, answer.score) == (None, 1)


def test_device_is_checked_at_warm_up():
    component = ExtractiveReader(device=ComponentDevice.from_str("cuda:99"))
    with pytest.raises(InputError, match="cuda:99"):
        component.warm_up()


def test_pipeline_round_trips_through_yaml():
    options = {"top_k": 2, "score_threshold": 0.25, "no_answer": False, "numerics": "fp32"}
    original = ExtractiveReader(Path("bundled"), ComponentDevice.from_str("cpu"), **options)
    pipeline = Pipeline()
    pipeline.add_component("reader", original)
    restored = Pipeline.loads(pipeline.dumps(), allowed_modules=["reader.integrations.haystack"])
    stored = restored.to_dict()["components"]["reader"]["init_parameters"]
    assert stored == {"model": "bundled", "device": {"type": "single", "device": "cpu"}, **options}
    answers = restored.run({"query": QUESTION, "documents": DOCUMENTS})["reader"]["answers"]
    assert [answer.data for answer in answers] == ["Marta Lindqvist"]
