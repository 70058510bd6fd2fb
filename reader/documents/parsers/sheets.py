"""CSV, through the standard library, and Excel, through python-calamine."""

import csv
import io
import re
import zipfile
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial

from embeddings.errors import InputError
from reader.documents.builder import DocumentBuilder, collapse_whitespace
from reader.documents.limits import check_archive_size
from reader.documents.parsers.errors import convert_parse_errors
from reader.documents.parsers.text import decode_text
from reader.documents.schema import BlockType, Document
from reader.utils.spreadsheets import DELIMITERS
from reader.utils.worksheets import NumberedRow, read_worksheets

_SAMPLE_LENGTH = 20_000
# A spreadsheet that imports the line as a row may quote it and pad it with empty cells.
_DELIMITER_HINT = re.compile(rf'"?sep=([^\w"\r\n])"?[{DELIMITERS} ]*+(?![^\r\n])', re.IGNORECASE)


def parse_csv(data: bytes) -> Document:
    builder = DocumentBuilder()
    delimiter, text = split_delimiter_hint(decode_text(data))
    # Reversed, so that the comma, which is common within cells, loses a tie.
    delimiter = delimiter or max(reversed(DELIMITERS), key=partial(_score_delimiter, text))
    _add_rows(builder, read_ragged_rows(text, delimiter, skip_initial_space=True))
    return builder.build_document()


def split_delimiter_hint(text: str) -> tuple[str | None, str]:
    """Return the delimiter of Excel's `sep=;` first line, if any, and `text` with that line left blank."""
    hint = _DELIMITER_HINT.match(text)
    return (hint[1], text[hint.end() :]) if hint else (None, text)


def read_ragged_rows(text: str, delimiter: str, *, skip_initial_space: bool) -> Iterator[NumberedRow]:
    """Yield each CSV row with its first line's number. Unlike labelled data, rows may differ in length."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    stream, line = io.StringIO(text, newline=""), 1
    reader = csv.reader(stream, delimiter=delimiter, skipinitialspace=skip_initial_space, strict=True)
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(
            f"is not valid CSV at line {line} ({error}); fix the quoting, or rename it to .txt"
        ) from None


def _score_delimiter(text: str, delimiter: str) -> tuple[int, int]:
    """Return how many sampled rows share one column count above 1, and that count."""
    rows = csv.reader(
        io.StringIO(text[:_SAMPLE_LENGTH], newline=""), delimiter=delimiter, skipinitialspace=True
    )
    row_counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    return max(((row_count, column_count) for column_count, row_count in row_counts.items()), default=(0, 0))


def parse_excel(data: bytes) -> Document:
    """Parse each visible worksheet into a heading, which is its name, and a table."""
    builder = DocumentBuilder()
    warnings = []
    with convert_parse_errors("an Excel workbook", "save it again as .xlsx, without a password"):
        for name, rows in read_workbook(data):
            if rows is None:
                warnings.append(f"has the hidden sheet {name!r}; unhide it to read it")
            elif rows:
                builder.add_block(BlockType.HEADING, name, level=1)
                _add_rows(builder, rows)
    return builder.build_document(warnings=warnings)


def read_workbook(data: bytes) -> Iterator[tuple[str, list[NumberedRow] | None]]:
    """Return `read_worksheets(data)`, after checking the documents' limit on an archive's size."""
    if zipfile.is_zipfile(io.BytesIO(data)):  # An .xls file is not an archive.
        check_archive_size(data)
    return read_worksheets(data)


def _add_rows(builder: DocumentBuilder, rows: Iterable[NumberedRow]) -> None:
    """Add a table. Rows with a single cell above it, such as a title, are paragraphs."""
    is_first = True
    for line, cells in rows:
        values = [cell for cell in cells if cell.strip()]
        if is_first and len(values) == 1:
            builder.add_block(BlockType.PARAGRAPH, collapse_whitespace(values[0]), line=line)
        elif values:
            builder.add_row(cells, is_first=is_first, line=line)
            is_first = False
