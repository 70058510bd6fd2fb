"""Excel and OpenDocument workbooks to records."""

import io
import zipfile
import zlib
from collections.abc import Iterator

lazy import python_calamine

from embeddings.errors import InputError
from reader.data.columns import FieldResolver
from reader.data.records import Record
from reader.data.schema import Cause
from reader.data.spreadsheets import LocatedRow, list_missing_columns, read_sheet
from reader.data.text import check_size
from reader.utils.spreadsheets import MAX_HEADER_LINE
from reader.utils.worksheets import read_worksheets


def read_workbook(content: bytes, resolver: FieldResolver) -> Iterator[Record]:
    """Yield the records of every visible worksheet that has the required columns, and report the others."""
    headers, has_data = [], False
    for name, rows in _read_located_rows(content):
        if rows is None:
            yield Record(f"hidden sheet {name!r}", cause=Cause.OTHER_SHEET)
        elif rows:
            missing_count, _, index = min(
                (len(list_missing_columns(cells, resolver)), sum(map(bool, cells)) < 2, index)
                for index, (_, cells) in enumerate(rows[:MAX_HEADER_LINE])
            )
            headers.append((missing_count, rows[index]))
            if missing_count:
                yield Record(f"sheet {name!r}, which lacks the required columns", cause=Cause.OTHER_SHEET)
            else:
                has_data = True
                yield from read_sheet(rows[index], rows[index + 1 :], resolver)
    if headers and not has_data:  # Raises the error that lists the closest header's columns.
        yield from read_sheet(min(headers)[1], [], resolver)


def _read_located_rows(content: bytes) -> Iterator[tuple[str, list[LocatedRow] | None]]:
    """Yield each worksheet's name and non-blank rows, with None for a hidden worksheet's rows."""
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):  # All but .xls, which is not compressed.
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                check_size(sum(member.file_size for member in archive.infolist()))
        for name, rows in read_worksheets(content):
            located = [(f"sheet {name!r}, row {number}", list(cells)) for number, cells in rows or ()]
            yield name, None if rows is None else located
    # zipfile raises RuntimeError for an encrypted member or an unsupported compression method.
    except (python_calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
        raise InputError(
            f"not a readable workbook ({error}); save it again as .xlsx or CSV, without a password"
        ) from None
