"""The JSON bodies of the public API, from which both validation and the OpenAPI description derive."""

import codecs
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    Tag,
    ValidationError,
)
from pydantic.json_schema import models_json_schema

from embeddings.errors import InputError
from reader.inference.answers import Answer

MAX_DOCUMENT_COUNT = 10_000
MAX_NAME_CHARACTERS = 1000
MAX_TOP_K = 20


class Body(BaseModel):
    """A misspelt field or a value of another type is an error, never a default."""

    model_config = ConfigDict(strict=True, extra="forbid", frozen=True)


class NamedText(Body):
    """A text, read as Markdown, reStructuredText, HTML or CSV if `name` has that extension."""

    name: str = Field(max_length=MAX_NAME_CHARACTERS, description="Returned as `file`. It is never opened.")
    text: str


# The limit on a question's length excludes the whitespace around it, which would still cost time.
QuestionText = Annotated[str, AfterValidator(str.strip)]
# JSON Schema counts 3.0 as an integer.
TopK = Annotated[
    int,
    Field(ge=1, le=MAX_TOP_K),
    BeforeValidator(lambda value: int(value) if isinstance(value, float) and value.is_integer() else value),
]
type DocumentEntry = Annotated[
    Annotated[str, Tag("string")] | Annotated[NamedText, Tag("object")],
    Discriminator(lambda value: "object" if isinstance(value, dict) else "string"),
]


class AskRequest(Body):
    """A question, and the documents to answer it from."""

    question: QuestionText
    documents: Annotated[list[DocumentEntry], Field(max_length=MAX_DOCUMENT_COUNT, fail_fast=True)] | None = (
        Field(None, description="By default, the files or the index that the server was started on.")
    )
    top_k: TopK = Field(1, description="The maximum number of answers.")
    min_score: float = Field(0.0, ge=0, le=1, description="Answers that score less are omitted.")


class AskResponse(Body):
    """Answers that do not overlap, best first."""

    answers: list[Answer]


class HealthResponse(Body):
    """The models are loaded, and the server accepts questions."""

    status: Literal["ok"]


class ErrorResponse(Body):
    """The cause of a failure."""

    error: str


def parse_body[AnyBody: Body](body_type: type[AnyBody], data: bytes) -> AnyBody:
    """Validate JSON. The parser also rejects deep nesting and lone surrogates."""
    try:
        return body_type.model_validate_json(data.removeprefix(codecs.BOM_UTF8))
    except ValidationError as error:
        details = error.errors(include_input=False)[0]
        location = ".".join(str(part) for part in details["loc"] if part not in ("string", "object"))
        raise InputError(
            f"{f'`{location:.100}`' if location else 'request body'}: {details['msg']}"
        ) from None


def create_openapi_description() -> dict[str, Any]:
    body_types = (AskRequest, AskResponse, HealthResponse, ErrorResponse)
    references, schemas = models_json_schema(
        [(body_type, "validation") for body_type in body_types], ref_template="#/components/schemas/{model}"
    )

    def describe_body(body_type: type[Body], description: str) -> dict[str, Any]:
        content = {"application/json": {"schema": references[body_type, "validation"]}}
        return {"description": description, "content": content}

    health_operation = {
        "operationId": "getHealth",
        "responses": {
            "200": describe_body(HealthResponse, "The server is ready."),
            "400": describe_body(ErrorResponse, "The Host header is not allowed."),
        },
    }
    ask_operation = {
        "operationId": "askQuestion",
        "requestBody": describe_body(AskRequest, "UTF-8 JSON.") | {"required": True},
        "responses": {
            "200": describe_body(AskResponse, "The answers, of which there may be none."),
            "400": describe_body(ErrorResponse, "The request is invalid or exceeds a limit."),
            "413": describe_body(ErrorResponse, "The body is too large."),
            "415": describe_body(ErrorResponse, "The content type is not application/json."),
            "503": describe_body(ErrorResponse, "The served index cannot be opened."),
        },
    }
    return {
        "openapi": "3.1.0",
        "info": {"title": "bilstm-reader", "version": "1"},
        "paths": {"/health": {"get": health_operation}, "/api/v1/ask": {"post": ask_operation}},
        "components": {"schemas": schemas["$defs"]},
    }
