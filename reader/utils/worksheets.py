"""The cells of a workbook as text, for labelled data and for documents."""

import datetime
import io
import re
import zipfile
from collections.abc import Iterator, Sequence

lazy from python_calamine import CalamineWorkbook, CellError, SheetTypeEnum, SheetVisibleEnum

from embeddings.errors import InputError

type NumberedRow = tuple[int, Sequence[str]]

MAX_SHEET_CELLS = 10_000_000
"""For the rectangle from A1 to a sheet's last cell, which calamine allocates in full."""
_CELL_WITH_CONTENT = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br=["']([A-Z]{1,3})([0-9]{1,9})["'][^<>]*(?<!/)>""")


def read_worksheets(data: bytes) -> Iterator[tuple[str, list[NumberedRow] | None]]:
    """Yield each worksheet's name and non-blank rows, with None for a hidden worksheet's rows.

    The caller checks an archive's unpacked size first, against its own limit.
    """
    if zipfile.is_zipfile(io.BytesIO(data)):  # An .xls file is not an archive.
        _check_sheet_dimensions(data)
    with CalamineWorkbook.from_filelike(io.BytesIO(data)) as workbook:
        for metadata in workbook.sheets_metadata:
            if metadata.visible != SheetVisibleEnum.Visible:
                yield metadata.name, None
            elif metadata.typ == SheetTypeEnum.WorkSheet:
                sheet = workbook.get_sheet_by_name(metadata.name, load_merged_cells=False)
                rows = (list(map(_format_cell, values)) for values in sheet.to_python(preserve_errors=True))
                numbered = enumerate(rows, start=sheet.start[0] + 1 if sheet.start else 1)
                yield metadata.name, [(number, cells) for number, cells in numbered if "".join(cells).strip()]


def _format_cell(value: object) -> str:
    match value:
        case bool():
            return str(value).upper()
        case CellError():
            return value.value
        case float():
            return f"{value:.15g}"  # Excel's precision, which also writes 22.0 as 22.
        case datetime.datetime() if value.time() == datetime.time():
            return str(value.date())
    return str(value)


def _check_sheet_dimensions(data: bytes) -> None:
    """Reject a sparse sheet, because a failed allocation in calamine aborts the process."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        for member in archive.infolist():
            row_count, last_column = 0, b""
            for cell in _CELL_WITH_CONTENT.finditer(archive.read(member)):
                row_count = max(row_count, int(cell[2]))
                last_column = max(last_column, cell[1].rjust(3))
            letters = reversed(last_column.strip())
            column_count = sum((letter - ord("A") + 1) * 26**power for power, letter in enumerate(letters))
            if row_count * column_count > MAX_SHEET_CELLS:
                raise InputError(
                    f"has a sheet of {row_count:,} rows by {column_count:,} columns, over the limit of "
                    f"{MAX_SHEET_CELLS:,} cells; delete its outlying cells, or split it"
                )
