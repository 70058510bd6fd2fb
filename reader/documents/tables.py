"""Rendering a table's cells as sentences that name their row and column."""

import re
from collections.abc import Iterator, Sequence
from itertools import zip_longest

from reader.documents.chunking import MAX_UNSPLIT_LENGTH, split_passages
from reader.documents.mapping import MappedText
from reader.documents.markup import render_range
from reader.documents.schema import Block, BlockType, Document
from reader.documents.units import MAX_HEADING_LENGTH, Unit

_MAX_KEY_LENGTH = 100
_NAME = re.compile(r"[^\W\d_]\D{1,40}")
_WORD = re.compile(r"[^\W\d_]{2}")


def render_table(document: Document, blocks: Sequence[Block]) -> Iterator[list[Unit]]:
    """Yield the sentences of each row, as in "The Price of Tea is $3."."""
    rows = [
        [render_range(document.text, *cell, has_markup=document.is_verbatim)[0] for cell in block.cells]
        for block in blocks
    ]
    rows = [row for row in rows if row]
    if not rows:
        return
    is_headerless = all(row[0].text.endswith(":") for row in rows) or _is_key_value_row(rows[0])
    header_count = len(rows) if is_headerless else 1 + _is_group_header(rows)
    # No format marks reliably whether a row is a header, so it is also read as a record.
    yield from map(_render_record, rows[:header_count])
    if body := rows[header_count:]:
        columns = zip_longest(*([cell.text for cell in row] for row in rows[:header_count]), fillvalue="")
        headers = [" ".join(column).strip().rstrip(":")[:MAX_HEADING_LENGTH] for column in columns]
        key_columns = _select_key_columns(body, len(headers))
        yield from (_render_row(headers, row, key_columns) for row in body)


def _is_group_header(rows: Sequence[Sequence[MappedText]]) -> bool:
    """Return whether the first row has merged cells, above a row that names each column."""
    blank_count = sum(not cell.text for cell in rows[0][1:])
    return (
        len(rows) > 2 and 3 * blank_count >= len(rows[0]) and all(_WORD.search(cell.text) for cell in rows[1])
    )


def _is_key_value_row(row: Sequence[MappedText]) -> bool:
    """Return whether `row` is a pair whose first cell, such as "-v" or "404", is not a column name."""
    return len(row) == 2 and len(row[0].text) > 1 and not _WORD.search(row[0].text)


def _select_key_columns(rows: Sequence[Sequence[MappedText]], column_count: int) -> tuple[int, ...]:
    """Return the columns that name a row: the first, and another if the first repeats or is only an id."""

    def list_values(column: int) -> list[str]:
        return [row[column].text if column < len(row) else "" for row in rows]

    if column_count <= 2:
        return (0,)
    if len(set(list_values(0))) < len(rows):
        return 0, 1
    if not any(map(_WORD.search, list_values(0))):
        for column in range(1, column_count):
            values = list_values(column)
            if len(set(values)) == len(rows) > 1 and all(map(_NAME.fullmatch, values)):
                return 0, column
    return (0,)


def _render_record(row: Sequence[MappedText]) -> list[Unit]:
    cells = [cell for cell in row if cell.text]
    if len(cells) == 2 and len(cells[0].text) <= MAX_UNSPLIT_LENGTH:
        separator = " " if cells[0].text.endswith(":") else ": "
        return _render_cell([cells[0], separator], cells[1])
    return [unit for cell in cells for unit in _render_cell([], cell)]


def _render_row(headers: Sequence[str], row: Sequence[MappedText], key_columns: Sequence[int]) -> list[Unit]:
    cells = [(header or "", cell) for header, cell in zip_longest(headers, row) if cell]
    key_cells = (cells[column] for column in key_columns if column < len(cells))
    keys = [(header, cell) for header, cell in key_cells if 0 < len(cell.text) <= _MAX_KEY_LENGTH]
    values = [(header, cell) for header, cell in cells if cell.text and (header, cell) not in keys]
    if not values:
        keys, values = [], keys
    subject: list[str | MappedText] = [" of"] if keys else []
    for header, cell in keys:
        # A numeric key is ambiguous without its header: "Release 22".
        subject += [f" {header} " if header and not _WORD.search(cell.text) else " ", cell]
    return [
        unit
        for header, cell in values
        for unit in _render_cell([f"The {header or 'value'}", *subject, " is "], cell)
    ]


def _render_cell(lead_in: Sequence[str | MappedText], cell: MappedText) -> list[Unit]:
    """Split a cell that holds a whole text, and repeat `lead_in` before each chunk."""
    chunks = (cell.slice_range(*bounds) for bounds in split_passages(cell.text))
    return [Unit(BlockType.TABLE_ROW, [*lead_in, chunk]) for chunk in chunks]
