"""The record that each format's reader produces: a question as its file gave it, checked for types."""

import math
import re
import reprlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

from embeddings.errors import InputError
from reader.data.columns import get_field_name, select_fields
from reader.data.offsets import splits_word
from reader.data.schema import Cause

_MISSING_VALUES = ("", "-", "na", "n/a", "#n/a", "nan", "none", "null")
_BOOLEAN_BY_TEXT = dict.fromkeys(("true", "yes", "y", "x", "1", "1.0"), True) | dict.fromkeys(
    ("false", "no", "n", "0", "0.0", ""), False
)


class Label(NamedTuple):
    """An answer's text, and its start according to the file."""

    text: str
    start: int | None
    is_sliced: bool = False
    """The file gave only offsets, so `text` cannot confirm them."""


@dataclass(slots=True)
class Record:
    """One question, not yet repaired. A record without a question reports a skipped part of the file."""

    location: str
    id: str = ""
    question: str = ""
    context: str = ""
    labels: Sequence[Label] = ()
    detected: Sequence[Label] = ()
    """MRQA's spans to train on; `labels` are then only scored against."""
    impossible: bool = False
    title: str = ""
    original: str | None = None
    dataset: str = ""
    is_annotation: bool = False
    """Other records may hold further answers to the same question."""
    cause: Cause | None = None
    """What the format's reader changed, or why it skipped the record."""


def parse_record(fields: Mapping[str, Any], location: str, *, is_annotation: bool = False) -> Record:
    """Build a record from `fields`, which has a question and a context. Errors name `location`."""
    try:
        context = parse_text(fields["context"], "context")
        return Record(
            location=location,
            # MRQA has both, and its predictions are keyed by qid.
            id=parse_text(fields.get("qid"), "id").strip() or parse_text(fields.get("id"), "id").strip(),
            question=parse_text(fields["question"], "question"),
            context=context,
            labels=list(_parse_labels(fields.get("answers"), fields.get("answer_start"), context)),
            detected=_parse_detected_answers(fields.get("detected_answers"), context),
            impossible=_parse_boolean(fields.get("is_impossible")),
            title=parse_text(fields.get("title"), "title"),
            is_annotation=is_annotation,
        )
    except InputError as error:
        raise InputError(f"{location}: {error}") from None
    except RecursionError:
        raise InputError(f"{location}: the answers are nested too deeply; give a flat list") from None


def parse_text(value: Any, field: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) is int:
        return str(value)
    if type(value) is float:  # NaN is pandas' blank, and spreadsheets display 15 digits.
        return "" if math.isnan(value) else f"{value:.15g}"
    raise InputError(f"{field} is {reprlib.repr(value)}; it must be text")


def _parse_labels(answer: Any, start: Any, context: str) -> Iterator[Label]:
    """Yield the labels of a text, an object, a doccano span, or a list of those with a list of starts."""
    match answer:
        case dict() if len(answer) == 2 and type(answer.get("text")) is str and "answer_start" in answer:
            # SQuAD's own answer object needs no aliases, whose look-up would dominate the loading time.
            yield from _parse_labels(answer["text"], answer["answer_start"], context)
        case str() if not isinstance(start, list | tuple):
            yield Label(answer, _parse_offset(start))
        case dict():
            yield from _parse_answer_object(answer, context)
        case [int(span_start), int(span_end), str()]:
            yield _slice_label(context, span_start, span_end)
        case _ if isinstance(answer, list | tuple) or isinstance(start, list | tuple):
            # Where one list is shorter, None stands for a start to find or for a blank answer.
            for item, item_start in zip_longest(_wrap_in_list(answer), _wrap_in_list(start)):
                yield from _parse_labels(item, item_start, context)
        case _:
            yield Label(parse_text(answer, "answer"), _parse_offset(start))


def _parse_answer_object(answer: dict[Any, Any], context: str) -> Iterator[Label]:
    fields = select_fields(answer, [get_field_name(str(key)) for key in answer])
    text = fields.get("text", fields.get("answers"))
    start = fields.get("answer_start", fields.get("startoffset"))
    end = fields.get("end", fields.get("endoffset"))
    if text is None and start is not None and end is not None:
        yield _slice_label(context, _parse_offset(start), _parse_offset(end))
    elif fields and "text" not in fields and "answers" not in fields:
        raise InputError(f"the answer {reprlib.repr(answer)} has no 'text' field; add it")
    else:
        if end is not None and isinstance(text, str) and "\\n" in text and text not in context:
            text = text.replace("\\n", "\n")  # Label Studio escapes the line breaks of a selection.
        yield from _parse_labels(text, start, context)


def _slice_label(context: str, start: int | None, end: int | None) -> Label:
    """Return the label of a span that comes without its text.

    doccano counts UTF-16 units, and scripts count characters. Where that matters, as after an emoji,
    the character count is used only if it alone gives whole words. Repair converts and reports the other.
    """
    if not context.strip():  # The record is skipped.
        return Label("", None)
    units = context.encode("utf-16-le", "surrogatepass")
    if start is None or end is None or not 0 <= start < end <= len(units) // 2:
        raise InputError(f"the span from {start} to {end} is empty or outside the context; correct it")
    converted_start, converted_end = (
        len(units[: 2 * offset].decode("utf-16-le", "replace")) for offset in (start, end)
    )
    if _is_aligned(context, start, end) and not _is_aligned(context, converted_start, converted_end):
        return Label(context[start:end], start, is_sliced=True)
    return Label(context[converted_start:converted_end], start, is_sliced=True)


def _is_aligned(context: str, start: int, end: int) -> bool:
    text = context[start:end]
    return end <= len(context) and text == text.strip() and not splits_word(context, (start, end))


def _parse_detected_answers(answers: Any, context: str) -> list[Label]:
    """Return each of MRQA's detected answers at its first span, whose end is inclusive."""
    match answers:
        case {"text": list(texts), "char_spans": list(spans)}:  # Hugging Face stores them by column.
            answers = [{"text": text, "char_spans": span} for text, span in zip(texts, spans, strict=False)]
    labels = []
    for answer in _wrap_in_list(answers):
        match answer:
            case {
                "text": str(text),
                "char_spans": [[int(start), int(last)], *_]
                | {"start": [int(start), *_], "end": [int(last), *_]},
            }:
                span_text = context[start : last + 1]
                # MRQA matched tokens, so a span can differ from its text in case, spacing and articles.
                matches_text = span_text.strip() and _normalize_answer(text) in _normalize_answer(span_text)
                labels.append(Label(span_text if matches_text else text, start if start >= 0 else None))
            case {"text": str(text)}:
                labels.append(Label(text, None))
            case _:
                raise InputError(f"the detected answer {reprlib.repr(answer)} has no 'text' field; add it")
    return labels


def _normalize_answer(text: str) -> str:
    return re.sub(r"\b(?:the|an?)\s|\s", "", text.casefold())


def _wrap_in_list(value: Any) -> Sequence[Any]:
    if isinstance(value, list | tuple):
        return value
    return [] if value is None else [value]


def _parse_offset(value: Any) -> int | None:
    """Return None for a negative or blank offset, which is how tools write that they have none."""
    if type(value) is not int:
        text = parse_text(value, "answer_start").strip()
        if text.casefold() in _MISSING_VALUES:
            return None
        # pandas writes 22.0 once a column has a blank; spreadsheets may group thousands.
        if not (number := re.fullmatch(r"(-?\d{1,12}(?:[,.'\s]\d{3}){0,3})(?:[.,]0{1,2})?", text)):
            raise InputError(f"answer_start is {reprlib.repr(value)}; give a whole number or leave it blank")
        value = int(re.sub(r"[^-\d]", "", number[1]))
    return value if value >= 0 else None


def _parse_boolean(value: Any) -> bool:
    if value is None:
        return False
    boolean = _BOOLEAN_BY_TEXT.get(str(value).strip().casefold())
    if boolean is None:
        raise InputError(f"is_impossible is {reprlib.repr(value)}; it must be true or false")
    return boolean
