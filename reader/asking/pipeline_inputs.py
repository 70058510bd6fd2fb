"""The forms in which transformers' pipeline takes questions and contexts."""

from collections.abc import Iterable, Mapping
from typing import Any

from embeddings.errors import InputError
from reader.asking.checks import check_question

type TextPair = tuple[str, str]

_MISSING_FIELD_MESSAGE = "give both a question and a context, as arguments or as the keys of a dict"


def parse_inputs(positional: tuple[Any, ...], question: Any, context: Any) -> tuple[list[TextPair], bool]:
    """Return each (question, context), and whether the call is a batch, whose result is a list."""
    if positional and question is not None:
        raise InputError("`question` follows a positional argument; pass `context` by keyword too")
    arguments = [*positional, *(value for value in (question, context) if value is not None)]
    match arguments:
        case [Mapping() as record]:
            question, context = _get_fields(record)
        case [records]:
            return _flatten_records(_convert_to_list(records)), True
        case [Mapping(), Mapping(), *_]:
            return _flatten_records(arguments), True
        case [question, context]:
            pass
        case _:
            raise InputError(_MISSING_FIELD_MESSAGE)
    return _broadcast_pairs(question, context), not (isinstance(question, str) and isinstance(context, str))


def _flatten_records(records: list[Any]) -> list[TextPair]:
    return [pair for record in records for pair in _broadcast_pairs(*_get_fields(record))]


def _get_fields(record: Any) -> tuple[Any, Any]:
    if not isinstance(record, Mapping) or not {"question", "context"} <= record.keys():
        raise InputError(_MISSING_FIELD_MESSAGE)
    return record["question"], record["context"]


def _broadcast_pairs(question: Any, context: Any) -> list[TextPair]:
    """Zip two lists, or repeat a single string to the length of the other argument."""
    questions, contexts = _convert_to_list(question), _convert_to_list(context)
    for value in (*questions, *contexts):
        if not isinstance(value, str):
            raise InputError(f"every question and every context must be a string, not {type(value).__name__}")
    if isinstance(question, str):
        questions *= len(contexts)
    elif isinstance(context, str):
        contexts *= len(questions)
    if len(questions) != len(contexts):
        raise InputError(f"{len(questions)} questions and {len(contexts)} contexts; give as many of each")
    for text in questions:
        check_question(text)
    return list(zip(questions, contexts, strict=True))


def _convert_to_list(value: Any) -> list[Any]:
    # Iterating over a mapping or a DataFrame yields its keys, which would pass for text.
    is_scalar = isinstance(value, str | bytes | Mapping) or getattr(value, "ndim", 1) != 1
    return list(value) if isinstance(value, Iterable) and not is_scalar else [value]
