"""Inferring tables from the gaps between a PDF's words."""

import re
from collections.abc import Container, Iterator, Sequence
from itertools import pairwise

from reader.documents.parsers.pdf_lines import Line, Paragraph, Word
from reader.documents.schema import BlockType

# Multiples of the font size.
_COLUMN_GAP = 1.2
"""Wider than the spaces of justified text."""
_ALIGNED_COLUMN_GAP = 0.4
"""Enough before a word that starts exactly where cells above it do."""
_MAX_ROW_DISTANCE = 4.5
_MAX_LINE_DISTANCE = 2.0

_MAX_FIRST_CELL_LINES = 6
# A bullet or a clause number before a hanging indent is not a column.
_ENUMERATOR = re.compile(r"[^\w#]|o|\(?\w{1,4}[.)]|\d{1,2}(?:\.\d+)*\.?|\[\w+\]")
_SECTION_NUMBER = re.compile(r"(?:\d{1,2}|[IVX]{1,4})\.")


def find_table_rows(lines: Sequence[Line]) -> Iterator[Paragraph]:
    """Yield the rows of each table: a line with several cells, and the rows that fit its columns."""
    index = 0
    while index < len(lines):
        header = _split_cells(lines[index], ())
        is_header = len(header) > 1 and not _ENUMERATOR.fullmatch(header[0].text)
        rows = _collect_rows(lines, index, header) if is_header else []
        if len(rows) < 2:
            index += 1
            continue
        rows[0].is_first_row = True
        yield from rows
        index += sum(len(row.lines) for row in rows)


def _collect_rows(lines: Sequence[Line], start: int, header: Sequence[Word]) -> list[Paragraph]:
    rows: list[Paragraph] = []
    column_by_left: dict[int, int] = {}
    for index in range(start, len(lines)):
        line = lines[index]
        cells = _split_cells(line, column_by_left)
        columns = [column_by_left.get(round(cell.left)) or _find_column(cell, header) for cell in cells]
        if -1 in columns or (rows and _SECTION_NUMBER.fullmatch(cells[0].text)):
            break
        is_new_row = not rows or (columns[0] == 0 and any(rows[-1].cells[1:]))
        if rows and not _is_continuation(rows[-1], line, columns[0], is_new_row=is_new_row):
            break
        if is_new_row:
            rows.append(Paragraph([], BlockType.TABLE_ROW, cells=[[] for _ in header]))
        rows[-1].lines.append(line)
        for column, cell in zip(columns, cells, strict=True):
            rows[-1].cells[column].append(cell.text)
            if column:
                column_by_left[round(cell.left)] = column
    # `rows` is empty if the cells of `header` overlap each other.
    return rows if rows and any(rows[-1].cells[1:]) else rows[:-1]


def _is_continuation(row: Paragraph, line: Line, column: int, *, is_new_row: bool) -> bool:
    """Return whether `line`, which starts in `column`, is close enough to `row` to be in its table."""
    if line.page_index != row.lines[-1].page_index:
        return is_new_row or bool(row.cells[column])
    lowest = min(other.baseline for other in row.lines if other.page_index == line.page_index)
    distance = (lowest - line.baseline) / max(line.font_size, 1)
    if is_new_row:
        return 0 < distance <= _MAX_ROW_DISTANCE
    if not row.cells[column]:  # A cell starts beside the others, not below them.
        return distance < 0.5
    return distance <= _MAX_LINE_DISTANCE and len(row.cells[0]) < _MAX_FIRST_CELL_LINES


def _split_cells(line: Line, cell_lefts: Container[int]) -> list[Word]:
    """Join the words of `line` that no column gap separates."""
    groups = [[line.words[0]]]
    for previous, word in pairwise(line.words):
        min_gap = _ALIGNED_COLUMN_GAP if round(word.left) in cell_lefts else _COLUMN_GAP
        if word.left - previous.right > min_gap * line.font_size:
            groups.append([])
        groups[-1].append(word)
    return [Word(" ".join(word.text for word in group), group[0].left, group[-1].right) for group in groups]


def _find_column(cell: Word, header: Sequence[Word]) -> int:
    """Return the index of the nearest header cell, or -1 if `cell` runs under several."""
    overlaps = [min(cell.right, other.right) - max(cell.left, other.left) for other in header]
    return -1 if sum(overlap > 0 for overlap in overlaps) > 1 else overlaps.index(max(overlaps))
