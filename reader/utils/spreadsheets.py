"""Reading CSV as spreadsheets save it, and writing CSV whose cells they never evaluate as formulas."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import NamedTuple

from embeddings.errors import InputError

DELIMITERS = ",\t;|"
MAX_HEADER_LINE = 100
_MAX_HEADER_LENGTH = 100_000
# Leading apostrophes are matched too, so that removing one always restores the original.
_FORMULA = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


class CsvHeader(NamedTuple):
    """The row of column names, its line number and its delimiter."""

    line: int
    cells: list[str]
    delimiter: str


class CsvRow(NamedTuple):
    """A row, with the number of its first line and the unparsed lines that it spans."""

    line: int
    cells: list[str]
    source_lines: list[str]


def sniff_csv_header(text: str, list_missing: Callable[[list[str]], list[str]]) -> CsvHeader:
    """Return the first line, under any delimiter, for whose cells `list_missing` returns no column.

    If there is none, return the closest line, for the caller's error message.
    """
    candidates = []
    for number, line in enumerate(islice(io.StringIO(text, newline=""), MAX_HEADER_LINE), start=1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line[:_MAX_HEADER_LENGTH]], delimiter=delimiter))
            header = CsvHeader(number, cells, delimiter)
            if not (missing := list_missing(cells)):
                return header
            is_title = sum(map(bool, cells)) < 2
            candidates.append((len(missing), is_title, number, -len(cells), header))
    return min(candidates)[-1] if candidates else CsvHeader(1, [], ",")


def read_csv_rows(text: str, header: CsvHeader) -> Iterator[CsvRow]:
    """Yield the non-blank rows below `header`, each with as many cells as it has."""
    # The default limit refuses a context of 20,000 words.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    lines = io.StringIO(text, newline="").readlines()[header.line - 1 :]
    reader = csv.reader(
        lines,
        delimiter=header.delimiter,
        # Only a header typed as "a, b, c" shows that such spaces are layout and not text.
        skipinitialspace=all(cell.startswith(" ") for cell in header.cells[1:]),
        strict=True,
    )
    column_count, line_count = len(header.cells), 0
    try:
        for cells in reader:
            line = header.line + line_count
            if "".join(cells[column_count:]).strip():
                raise InputError(
                    f"line {line}: {len(cells)} cells under {column_count} column names; "
                    f"put double quotes around a cell that holds {header.delimiter!r}"
                )
            if line_count and "".join(cells).strip():
                padded_cells = (cells + [""] * column_count)[:column_count]
                yield CsvRow(line, padded_cells, lines[line_count : reader.line_num])
            line_count = reader.line_num
    except csv.Error:
        raise InputError(
            f"line {header.line + line_count}: a cell begins with a double quote but does not end with one; "
            "enclose the cell in double quotes and double those inside it, or save the sheet as CSV"
        ) from None


def format_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_escape_formula, row) for row in rows)
    return text.getvalue()


def unescape_formula(cell: str) -> str:
    """Return the text that `format_csv` was given for this cell."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def _escape_formula(cell: object) -> object:
    # SQuAD's scoring ignores apostrophes, so other scorers give the escaped answer the same score.
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
