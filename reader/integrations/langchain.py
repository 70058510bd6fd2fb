"""A LangChain runnable that extracts answers from retrieved documents."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any, TypedDict

from embeddings.errors import InputError, require_extra
from reader import Reader

with require_extra("langchain"):
    from langchain_core.documents import Document
    from langchain_core.runnables import Runnable, RunnableLambda


class ReaderInput(TypedDict):
    """A question, and the documents that a retriever returned for it."""

    question: str
    documents: list[Document]


def create_reader_runnable(
    reader: Reader, *, top_k: int = 1, min_score: float = 0.0
) -> Runnable[ReaderInput, list[dict[str, Any]]]:
    """Return a runnable whose answers, best first, have the fields of `Answer` and `source_document`."""

    def extract_answers(inputs: ReaderInput) -> list[dict[str, Any]]:
        if not isinstance(inputs, Mapping) or not {"question", "documents"} <= inputs.keys():
            raise InputError("the runnable's input must be a dict with the keys `question` and `documents`")
        documents = list(inputs["documents"])
        if not all(isinstance(document, Document) for document in documents):
            raise InputError("`documents` must be a list of LangChain's Document; pass a retriever's output")
        texts = [document.page_content for document in documents]
        answers = reader.answer(inputs["question"], texts, top_k, min_score, shortlist=None)
        return [asdict(answer) | {"source_document": documents[answer.document]} for answer in answers]

    return RunnableLambda(extract_answers)
