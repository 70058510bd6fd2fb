import asyncio

import pytest
from langchain_core.documents import Document

from reader import InputError
from reader.integrations.langchain import create_reader_runnable

WHO, WHEN = "Who designed the bridge?", "In what year was the bridge designed?"
DOCUMENTS = [
    Document(""),
    Document("The bridge was designed by Marta Lindqvist in 1931.", metadata={"id": 7}),
]


@pytest.fixture(scope="module")
def reader(shared_reader):
    return shared_reader


def test_manual_example_answers_from_the_retrieved_document(run_example):
    answer = run_example("LangChain")["answer"]
    assert (answer["text"], answer["source_document"].metadata) == ("Marta Lindqvist", {"name": "bridge.txt"})


def test_answer_locates_its_span(reader):
    best, _ = create_reader_runnable(reader, top_k=2).invoke({"question": WHO, "documents": DOCUMENTS})
    assert best["source_document"] is DOCUMENTS[best["document"]] is DOCUMENTS[1]
    assert best["text"] == DOCUMENTS[1].page_content[best["start"] : best["end"]] == "Marta Lindqvist"


def test_batch_and_async_calls_apply_min_score(reader):
    runnable = create_reader_runnable(reader, top_k=3, min_score=0.5)
    inputs = [{"question": question, "documents": DOCUMENTS} for question in (WHO, WHEN)]
    inputs.append({"question": WHO, "documents": []})
    for outputs in (runnable.batch(inputs), asyncio.run(runnable.abatch(inputs))):
        texts = [[answer["text"] for answer in answers] for answers in outputs]
        assert texts == [["Marta Lindqvist"], ["1931"], []]


@pytest.mark.parametrize(
    ("inputs", "cause"),
    [
        (WHO, "must be a dict"),
        ({"question": WHO, "context": DOCUMENTS}, "keys `question` and `documents`"),
        ({"question": WHO, "documents": ["text"]}, "list of LangChain's Document"),
    ],
)
def test_invalid_input_is_refused(reader, inputs, cause):
    with pytest.raises(InputError, match=cause):
        create_reader_runnable(reader).invoke(inputs)
