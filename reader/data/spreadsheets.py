"""Rows under a header, from CSV, TSV or a worksheet, to records. Cells stay the text that was typed."""

import ast
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from embeddings.errors import InputError
from reader.data.columns import FieldResolver, describe_missing_fields
from reader.data.offsets import contains_whole_words
from reader.data.records import Record, parse_record
from reader.data.schema import Cause
from reader.utils.spreadsheets import CsvHeader, CsvRow, read_csv_rows, sniff_csv_header

type LocatedRow = tuple[str, list[str]]
"""A row's location in its file, and its cells."""

REQUIRED_COLUMNS = {"question": "question", "context": "context", "answers": "answer"}
UNIQUE_FIELDS = ("question", "context", "id", "qid", "title", "is_impossible")
_STRING = r"""'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+\""""
# NumPy prints arrays without commas, and wraps values in `array(..., dtype=...)` and `np.int64(...)`.
_NUMPY_SYNTAX = re.compile(
    rf"""({_STRING}|[\d.}}])(\s+(?=['"{{\d-]))?|,\s*dtype=(?:{_STRING}|\w+)|\b(?:array|np\.\w+)(?=\()"""
)


def read_csv(text: str, resolver: FieldResolver) -> Iterator[Record]:
    header = sniff_csv_header(text, partial(list_missing_columns, resolver=resolver))
    return read_sheet(
        (f"line {header.line}", header.cells), _read_checked_rows(text, header, resolver), resolver
    )


def list_missing_columns(names: Sequence[str], resolver: FieldResolver) -> list[str]:
    fields = _resolve_columns(names, resolver)
    return [column for field, column in REQUIRED_COLUMNS.items() if field not in fields]


def read_sheet(header: LocatedRow, rows: Iterable[LocatedRow], resolver: FieldResolver) -> Iterator[Record]:
    """Yield a record for each of the non-blank `rows`, which are as wide as `header`."""
    location, names = header
    if missing := list_missing_columns(names, resolver):
        raise InputError(f"{location}: {describe_missing_fields(missing, names, 'column')}")
    columns = _resolve_columns(names, resolver)
    if repeated := next((field for field in UNIQUE_FIELDS if columns.count(field) > 1), None):
        raise InputError(
            f"{location}: two columns could be the {repeated}; remove one, or choose with `columns`"
        )
    is_annotation = resolver.resolve_layout(names).is_annotation
    context_above = ""
    for location, cells in rows:
        if cells[1:] == names[1:]:  # Where files were concatenated, the first cell holds a byte-order mark.
            yield Record(location, cause=Cause.REPEATED_HEADER)
            continue
        pairs = list(zip(columns, cells, strict=True))
        fields: dict[str, Any] = dict(pairs)
        own_context = fields["context"]
        context = context_above = own_context if own_context.strip() else context_above
        for field in ("answers", "answer_start"):
            source = context if field == "answers" else ""
            fields[field] = [_parse_cell(cell, source, location) for name, cell in pairs if name == field]
        record = parse_record(fields | {"context": context}, location, is_annotation=is_annotation)
        if context != own_context:
            # Merged cells are saved as one full cell above blank ones; the answer must confirm that reading.
            if any(contains_whole_words(context, label.text.strip()) for label in record.labels):
                record.cause = Cause.CONTEXT_ABOVE
            else:
                record.context = own_context
        yield record


def _resolve_columns(names: Sequence[str], resolver: FieldResolver) -> list[str]:
    # "Answer 1" and "Answer 2" are two answer columns, unless the user mapped that very name.
    return list(resolver.resolve_layout(_strip_answer_number(name, resolver) for name in names).fields)


def _strip_answer_number(name: str, resolver: FieldResolver) -> str:
    return "answer" if re.fullmatch(r"answer\d+", resolver.get_field(name)) else name


def _read_checked_rows(text: str, header: CsvHeader, resolver: FieldResolver) -> Iterator[LocatedRow]:
    question_index = _resolve_columns(header.cells, resolver).index("question")
    for row in read_csv_rows(text, header):
        if len(row.source_lines) > 1 and _spans_several_rows(row, header, question_index):
            raise InputError(
                f"line {row.line}: a double quote joins {len(row.source_lines)} rows into one; "
                "enclose the cell in double quotes and double those inside it, "
                "or save the sheet as a workbook"
            )
        yield f"line {row.line}", row.cells


def _spans_several_rows(row: CsvRow, header: CsvHeader, question_index: int) -> bool:
    """Return whether the first line of a multi-line row, and another, are complete rows by themselves.

    Two stray quotes make valid CSV, so the parser cannot detect them. Prose has commas but no tabs, so
    with any other delimiter a line must also have a question mark at the end of its question cell.
    """
    is_row = [
        len(cells) == len(header.cells)
        and (header.delimiter == "\t" or cells[question_index].rstrip().endswith(("?", "？")))
        for cells in (line.split(header.delimiter) for line in row.source_lines)
    ]
    return is_row[0] and any(is_row[1:])


def _parse_cell(cell: str, context: str, location: str) -> Any:
    """Return the list or object that JSON, Python or NumPy printed into `cell`, else the cell's text."""
    literal = cell.strip()
    # A bracketed answer that the context holds, such as a citation, is text.
    if not literal.startswith(("[", "{")) or (literal != "[]" and literal in context):
        return cell
    with suppress(ValueError, RecursionError):
        return json.loads(literal, parse_float=str)
    try:
        return ast.literal_eval(
            _NUMPY_SYNTAX.sub(lambda match: (match[1] or "") + ("," if match[2] else ""), literal)
        )
    except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
        if re.match(r"""[\[{]+\s*['"]""", literal):
            raise InputError(
                f"{location}: the list or object in a cell is malformed; export the data as JSON"
            ) from None
        return cell
