"""SQuAD, MRQA and flat rows, as JSON or JSON Lines, to records.

They are one tree entered at different depths: data > paragraphs > qas. A flat row is a leaf with its own
context, so one traversal reads them all.
"""

import json
import re
import reprlib
from collections.abc import Iterator
from typing import Any

from embeddings.errors import InputError
from reader.data.annotation_tools import flatten_export
from reader.data.columns import FieldResolver, describe_missing_fields, select_fields
from reader.data.records import Record, parse_record, parse_text

MAX_DEPTH = 32
BRANCH_FIELDS = ("qas", "paragraphs", "data")
INHERITED_FIELDS = ("context", "title")
_DEPTH_MESSAGE = f"nested too deeply, over the limit of {MAX_DEPTH} levels; export it as SQuAD JSON"
_CONTENT = re.compile(r"[^\s\ufeff]")
# Decimals stay as written, so that an answer of 3.50 is still found in its context. NaN is pandas' blank.
_DECODER = json.JSONDecoder(parse_float=str, parse_constant=lambda _: None, strict=False)


def read_json(text: str, resolver: FieldResolver) -> Iterator[Record]:
    line, start, end = 1, 0, 0
    while content := _CONTENT.search(text, end):  # One top-level value for JSON, many for JSON Lines.
        line += text.count("\n", start, content.start())
        start = content.start()
        try:
            document, end = _decode_value(text, start, line)
            yield from read_tree(document, f"line {line}", resolver)
        except RecursionError:
            raise InputError(f"line {line}: {_DEPTH_MESSAGE}") from None


def read_tree(
    node: Any, location: str, resolver: FieldResolver, inherited: dict[str, Any] | None = None, depth: int = 0
) -> Iterator[Record]:
    """Yield the records in a decoded JSON value."""
    if depth > MAX_DEPTH:
        raise InputError(f"{location}: {_DEPTH_MESSAGE}")
    if isinstance(node, list):
        for index, child in enumerate(node):
            yield from read_tree(child, f"{location}[{index}]", resolver, inherited, depth + 1)
        return
    if not isinstance(node, dict):
        raise InputError(f"{location}: found {reprlib.repr(node)}; expected an object that holds questions")

    inherited = inherited or {}
    is_nested = "context" in inherited
    if not is_nested:
        node = flatten_export(node, resolver, location)
    layout = resolver.resolve_layout(node, inherits_context=is_nested)
    fields = inherited | select_fields(node, layout.fields)
    if "question" in fields and "context" in fields:
        record = parse_record(fields, location, is_annotation=layout.is_annotation)
        record.dataset = inherited.get("dataset", "")
        # Only SQuAD JSON marks variants; in a flat row, `original` is one of the user's own columns.
        if is_nested and isinstance(original := fields.get("original"), str):
            record.original = original.strip() or None
        yield record
    elif "question" not in fields and (
        branch := next((name for name in BRANCH_FIELDS if name in fields), None)
    ):
        inherited = inherited | {name: fields[name] for name in INHERITED_FIELDS if name in fields}
        if branch == "paragraphs":  # `write_squad` stores each article's dataset here.
            inherited["dataset"] = parse_text(fields.get("dataset"), f"{location}: dataset")
        yield from read_tree(fields[branch], f"{location} {branch}", resolver, inherited, depth + 1)
    elif "question" in fields or "header" not in fields:  # MRQA's first line is a header.
        missing = [name for name in ("question", "context") if name not in fields]
        raise InputError(f"{location}: {describe_missing_fields(missing, node, 'field')}")


def _decode_value(text: str, start: int, line: int) -> tuple[Any, int]:
    try:
        return _DECODER.raw_decode(text, start)
    except json.JSONDecodeError as error:
        is_truncated = error.msg.startswith("Unterminated") or not _CONTENT.search(text, error.pos)
        cause = "the JSON is cut short" if is_truncated else f"invalid JSON ({error.msg})"
        raise InputError(
            f"line {error.lineno}, column {error.colno}: {cause}; correct it or export it again"
        ) from None
    except ValueError:  # Python's limit on the digits of an integer.
        raise InputError(f"line {line}: a number has too many digits; put it in double quotes") from None
