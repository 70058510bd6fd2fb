"""The public HTTP API."""

from functools import lru_cache
from pathlib import PurePath
from typing import Any

from flask import Blueprint

from reader.documents.loading import PARSER_BY_SUFFIX, parse_document
from reader.documents.parsers.html import parse_html, parse_xhtml
from reader.documents.parsers.markdown import parse_markdown
from reader.documents.parsers.rst import parse_rst
from reader.documents.parsers.sheets import parse_csv
from reader.documents.parsers.text import find_text_blocks
from reader.documents.schema import Document
from reader.web.schema import AskRequest, AskResponse, NamedText, create_openapi_description, parse_body
from reader.web.service import PREPARED_CACHE_SIZE, AnswerService, check_character_count, read_request_body

_MARKUP_PARSERS = (parse_markdown, parse_rst, parse_html, parse_xhtml, parse_csv)


def create_api_routes(service: AnswerService) -> Blueprint:
    routes = Blueprint("api", __name__)

    @lru_cache(PREPARED_CACHE_SIZE)
    def parse_entries(entries: tuple[str | NamedText, ...]) -> list[Document]:
        check_character_count([entry if isinstance(entry, str) else entry.text for entry in entries])
        return [Document(entry) if isinstance(entry, str) else _parse_named_text(entry) for entry in entries]

    @routes.get("/health")
    def get_health() -> dict[str, str]:
        return {"status": "ok"}

    @routes.get("/openapi.json")
    def get_openapi_description() -> dict[str, Any]:
        return create_openapi_description()

    @routes.post("/api/v1/ask")
    def answer_question() -> dict[str, Any]:
        body = parse_body(AskRequest, read_request_body())
        service.check_question(body.question)
        documents = (
            service.get_collection_documents()
            if body.documents is None
            else service.prepare_documents(parse_entries(tuple(body.documents)))
        )
        answers = service.answer_question(body.question, documents, body.top_k)
        return AskResponse(
            answers=[answer for answer in answers if answer.score >= body.min_score]
        ).model_dump()

    return routes


def _parse_named_text(entry: NamedText) -> Document:
    """A name such as `report.pdf` labels text that the client has extracted, which is plain text."""
    if entry.text and PARSER_BY_SUFFIX.get(PurePath(entry.name).suffix.lower()) in _MARKUP_PARSERS:
        # The byte order mark overrides a charset that HTML declares, and protects one that begins the text.
        return parse_document(entry.name, entry.text.encode("utf-8-sig"))
    return Document(entry.text, tuple(find_text_blocks(entry.text)), entry.name)
