"""The routes that only the page calls. They may change with it."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any

from flask import Blueprint, abort, request
from pydantic import Field
from werkzeug.exceptions import ServiceUnavailable

from augmentation.sentences import partition_sentence
from embeddings.errors import InputError
from reader.documents.schema import Location
from reader.inference.answers import MIN_CONFIDENT_SCORE, Answer
from reader.web.schema import MAX_DOCUMENT_COUNT, MAX_NAME_CHARACTERS, Body, QuestionText, parse_body
from reader.web.service import MAX_REQUEST_BYTES, AnswerService, read_request_body
from reader.web.uploads import ExpiredUploadError, UploadStore

PAGE_TOP_K = 5
EXCERPT_RADIUS = 100_000
"""The characters shown on each side of an answer. A browser takes seconds to lay out millions."""


class _Question(Body):
    question: QuestionText
    uploads: list[str] = Field(max_length=MAX_DOCUMENT_COUNT, fail_fast=True)
    use_collection: bool


class _Quotation(Body):
    """`text` at offset `start` of an upload or else of the collection's `document`, within its sentence."""

    upload: str | None
    document: int = Field(ge=0)
    start: int = Field(ge=0)
    before: str
    text: str
    after: str


def create_page_routes(service: AnswerService) -> Blueprint:
    routes = Blueprint("page", __name__, url_prefix="/api/page")
    uploads = UploadStore()

    @routes.get("/configuration")
    def get_configuration() -> dict[str, Any]:
        collection: dict[str, Any] | None = None
        if service.collection:
            collection = {"name": service.collection.name}
            with suppress(ServiceUnavailable):  # Uploads work without the index.
                collection["document_count"] = len(service.collection.get_documents())
        return {"collection": collection, "max_upload_bytes": MAX_REQUEST_BYTES}

    @routes.post("/upload")
    def add_upload() -> dict[str, Any]:
        name = request.args.get("name", "")[-MAX_NAME_CHARACTERS:]
        upload_id, document = uploads.add_upload(name, read_request_body("application/octet-stream"))
        if name and not document.text.strip():
            raise InputError("\n".join(document.warnings))
        return {"id": upload_id, "word_count": len(document.text.split()), "warnings": document.warnings}

    @routes.post("/ask")
    def answer_question() -> dict[str, Any]:
        body = parse_body(_Question, read_request_body())
        service.check_question(body.question)
        rows = []
        if documents := uploads.get_documents(body.uploads):
            for answer in service.answer_question(
                body.question, service.prepare_documents(documents), PAGE_TOP_K
            ):
                index = answer.document
                rows.append(_serialize_answer(answer, documents[index].text, body.uploads[index]))
        if body.use_collection:
            collection = service.get_collection_documents()
            for answer in service.answer_question(body.question, collection, PAGE_TOP_K):
                rows.append(_serialize_answer(answer, collection.texts[answer.document], None))
        return {"answers": list(_rank_answers(rows))[:PAGE_TOP_K]}

    @routes.post("/excerpt")
    def get_excerpt() -> dict[str, str]:
        quotation = parse_body(_Quotation, read_request_body())
        if quotation.upload:
            return _extract_excerpt(uploads.get_documents([quotation.upload])[0].text, quotation)
        texts = service.get_collection_documents().texts
        return _extract_excerpt(
            texts[quotation.document] if quotation.document < len(texts) else "", quotation
        )

    routes.register_error_handler(
        ExpiredUploadError, lambda error: ({"error": str(error), "expired_uploads": error.ids}, 410)
    )
    return routes


def _serialize_answer(answer: Answer, document_text: str, upload_id: str | None) -> dict[str, Any]:
    """Split the sentence here, because JavaScript indexes UTF-16 units where Python indexes code points."""
    start, is_confident = answer.start, answer.score >= MIN_CONFIDENT_SCORE
    before, text, after = partition_sentence(document_text, answer.start, answer.end)
    if not is_confident:  # The page shows the whole sentence, with no span highlighted.
        start, before, text, after = start - len(before), "", before + text + after, ""
    location = Location(answer.page, answer.line, answer.section)
    return _Quotation(
        upload=upload_id, document=answer.document, start=start, before=before, text=text, after=after
    ).model_dump() | {
        "score": answer.score,
        "is_confident": is_confident,
        "file": answer.file,
        "source": ", ".join(filter(None, (answer.file or "Pasted text", str(location)))),
    }


def _rank_answers(rows: Iterable[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """Yield the best first, without passages that repeat an earlier row's sentence."""
    sentences = set()
    for row in sorted(rows, key=lambda row: -row["score"]):
        sentence = (row["upload"], row["document"], row["start"] - len(row["before"]))
        if row["is_confident"] or sentence not in sentences:
            sentences.add(sentence)
            yield row


def _extract_excerpt(text: str, quotation: _Quotation) -> dict[str, str]:
    start, end = quotation.start, quotation.start + len(quotation.text)
    before, after = text[max(0, start - EXCERPT_RADIUS) : start], text[end : end + EXCERPT_RADIUS]
    if not (
        before.endswith(quotation.before)
        and text[start:end] == quotation.text
        and after.startswith(quotation.after)
    ):
        abort(409, "The documents have changed since this answer; ask again.")
    return {
        "before": "…" + before if start > len(before) else before,
        "after": after + "…" if end + len(after) < len(text) else after,
    }
