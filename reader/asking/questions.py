"""Reading a file of questions: one on each line, or a sheet with a `question` column."""

import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from embeddings.errors import InputError, MissingFileError
from reader.asking.checks import check_question
from reader.data.columns import get_field_name
from reader.documents.limits import check_size
from reader.documents.loading import read_file
from reader.documents.parsers.errors import convert_parse_errors, prefix_errors
from reader.documents.parsers.sheets import read_ragged_rows, read_workbook, split_delimiter_hint
from reader.documents.parsers.text import decode_text
from reader.documents.schema import LINE_BREAK
from reader.utils.spreadsheets import DELIMITERS, MAX_HEADER_LINE, read_csv_rows, sniff_csv_header
from reader.utils.worksheets import NumberedRow

logger = logging.getLogger(__name__)

type LocatedQuestion = tuple[str, str]
"""A question's location in its file, and its text."""

_CSV_SUFFIXES = (".csv", ".tsv")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")
_UNSUPPORTED_SUFFIXES = (".json", ".jsonl", ".doc", ".docx", ".odt", ".rtf", ".pdf", ".html", ".numbers")
_UNIT_SEPARATOR = "\x1f"
_MISSING_COLUMN_MESSAGE = (
    "has no column named 'question'; add a header row with that name above the questions"
)


def read_questions(path: Path) -> list[str]:
    """Return the questions of `path` in order, repeated ones included."""
    if not path.exists():
        raise MissingFileError(
            f"no file {str(path)!r}; give `questions` a file with one question on each line"
        )
    data = read_file(path)
    questions = []
    with prefix_errors(repr(str(path))):
        check_size(len(data))
        for location, cell in _parse_questions(data, path.suffix.lower()):
            question = " ".join(cell.replace("\ufeff", "").split())  # Concatenated files keep their BOMs.
            if not any(map(str.isalnum, question)):
                logger.warning("Skipped: %r %s has no question", str(path), location)
            elif not _is_header_cell(question):
                with prefix_errors(f"{location}:"):
                    check_question(question)
                questions.append(question)
        if not questions:
            raise InputError("has no questions; write one on each line")
    return questions


def _is_header_cell(cell: str) -> bool:
    return get_field_name(cell) == "question"


def _list_missing_columns(cells: Sequence[str]) -> list[str]:
    """Return [] for a header. "Is it a command, query, or event?" is a question, despite its second cell."""
    is_sentence = "?" in "".join(cells[1:]) and all(cell[:1].isspace() for cell in cells[1:])
    return [] if any(map(_is_header_cell, cells)) and not is_sentence else ["question"]


def _parse_questions(data: bytes, suffix: str) -> Iterable[LocatedQuestion]:
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError("has an unsupported format for `questions`; save it as .txt, .csv or .xlsx")
    if suffix in _WORKBOOK_SUFFIXES:
        return _parse_workbook(data)
    _, text = split_delimiter_hint(decode_text(data))
    header = sniff_csv_header(text, _list_missing_columns)
    has_header = not _list_missing_columns(header.cells)
    if has_header and len(header.cells) > 1:
        rows = [(row.line, row.cells) for row in read_csv_rows(text, header)]
        return _select_column(header.cells, rows, "line")
    lines = [(number, line) for number, line in enumerate(LINE_BREAK.split(text), start=1) if line.strip()]
    if suffix not in _CSV_SUFFIXES:
        return [(f"line {number}", line) for number, line in lines]
    if not has_header and 2 * sum(_has_delimiter(line) for _, line in lines) > len(lines):
        raise InputError(_MISSING_COLUMN_MESSAGE)
    return _parse_single_column(text, header.line if has_header else 0)


def _has_delimiter(line: str) -> bool:
    return not set(DELIMITERS).isdisjoint(re.sub(r'"[^"]*"', "", line))


def _parse_single_column(text: str, header_line: int) -> Iterator[LocatedQuestion]:
    """Yield the cells below `header_line`. A comma is part of a question, even if its cell is not quoted."""
    for line, cells in read_ragged_rows(text, _UNIT_SEPARATOR, skip_initial_space=False):
        if line > header_line and (cell := " ".join(cells)).strip(DELIMITERS + " "):
            yield f"line {line}", cell


def _parse_workbook(data: bytes) -> Iterator[LocatedQuestion]:
    """Yield the questions of every visible worksheet that has the column."""
    with convert_parse_errors("a workbook", "save it again as .xlsx or CSV, without a password"):
        rows_by_sheet = {name: rows for name, rows in read_workbook(data) if rows}
    header_indices = list(map(_find_header_index, rows_by_sheet.values()))
    if all(index is None for index in header_indices):
        if [len(rows[0][1]) for rows in rows_by_sheet.values()] != [1]:
            raise InputError(_MISSING_COLUMN_MESSAGE)
        (rows,) = rows_by_sheet.values()  # One sheet of one column needs no header.
        yield from _select_column(["question"], rows, "row")
        return
    for (name, rows), index in zip(rows_by_sheet.items(), header_indices, strict=True):
        if index is None:
            logger.warning("Skipped: sheet %r %s", name, _MISSING_COLUMN_MESSAGE)
        else:
            yield from _select_column(rows[index][1], rows[index + 1 :], f"sheet {name!r}, row")


def _find_header_index(rows: Sequence[NumberedRow]) -> int | None:
    candidates = enumerate(rows[:MAX_HEADER_LINE])
    return next((index for index, (_, cells) in candidates if not _list_missing_columns(cells)), None)


def _select_column(names: Sequence[str], rows: Iterable[NumberedRow], label: str) -> list[LocatedQuestion]:
    column, *other_columns = (index for index, name in enumerate(names) if _is_header_cell(name))
    if other_columns:
        raise InputError("has two columns that could be the question; rename one")
    return [(f"{label} {number}", cells[column]) for number, cells in rows]
