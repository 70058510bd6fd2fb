"""Inferring paragraphs, headings and running heads from the geometry of a PDF's lines."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from statistics import median_high

from reader.documents.parsers.pdf_lines import Line, Paragraph
from reader.documents.parsers.pdf_tables import find_table_rows
from reader.documents.schema import BlockType

_MARGIN_FRACTION = 0.2
"""Running heads lie within this fraction of the page height from the top or the bottom."""
_MAX_MARGIN_LINES = 3
_HEADING_SIZE_RATIO = 1.12
"""A font that is this much larger than the body font marks a heading."""
_MAX_HEADING_LENGTH = 120
_PARAGRAPH_GAP_RATIO = 1.25
"""A baseline distance that is this much larger than the line spacing separates paragraphs."""
_SHORT_LINE_RATIO = 0.8
"""A sentence that ends on a line below this fraction of the median length ends its paragraph."""
_DEFAULT_LINE_SPACING = 1.2
_MAX_LINE_SPACING = 2.5
"""Line spacings are multiples of the font size."""

_LIST_MARKER = re.compile(r"[•●○◦▪■\uf0a7\uf0b7]|(?:[-–*]|\(?(?:\d{1,2}|[a-z]|[ivx]{2,4})[.)]) ")
_SENTENCE_END = re.compile(r"[.!?:。][\"'”’)]*$")
_PAGE_NUMBER = re.compile(r"\W*(?:page )?\d{1,4}(?: ?(?:of|/) ?\d+)?\W*", re.IGNORECASE)
_NUMBER = re.compile(r"(?<![0-9])[0-9]{1,5}(?![0-9])")


def group_paragraphs(lines: Sequence[Line], page_count: int) -> list[Paragraph]:
    """Group `lines` without page numbers. Each distinct running head is kept, as its own paragraph."""
    character_counts: Counter[tuple[float, bool]] = Counter()
    for line in lines:
        character_counts[line.font_size, line.is_bold] += len(line.text)
    body_size, is_body_bold = character_counts.most_common(1)[0][0]

    running_heads = _find_running_heads(lines, page_count, body_size)
    paragraphs = list(_split_paragraphs([line for line in lines if line not in running_heads]))
    _classify_paragraphs([part for part in paragraphs if not part.cells], body_size, is_body_bold)

    first_occurrences = {line.text: line for line in reversed(lines) if line in running_heads}
    head_paragraphs = [
        Paragraph([line], is_running_head=True)
        for line in lines
        if first_occurrences.get(line.text) is line and not _PAGE_NUMBER.fullmatch(line.text)
    ]
    return sorted([*head_paragraphs, *paragraphs], key=lambda paragraph: paragraph.lines[0].page_index)


def _find_running_heads(lines: Sequence[Line], page_count: int, body_size: float) -> set[Line]:
    """Return the margin lines that repeat on several pages, up to a page number."""
    occurrences: dict[tuple[object, ...], list[Line]] = defaultdict(list)
    for page_index, page_lines in groupby(lines, key=lambda line: line.page_index):
        ordered = sorted(page_lines, key=lambda line: line.baseline)
        for line in dict.fromkeys([*ordered[::-1][:_MAX_MARGIN_LINES], *ordered[:_MAX_MARGIN_LINES]]):
            margin = min(line.baseline, line.page_height - line.baseline)
            if (
                margin > _MARGIN_FRACTION * line.page_height
                or line.font_size > _HEADING_SIZE_RATIO * body_size
            ):
                continue
            occurrences[round(margin), line.text].append(line)
            if not _SENTENCE_END.search(line.text):
                for number in _NUMBER.finditer(line.text):
                    template = line.text[: number.start()], line.text[number.end() :]
                    occurrences[round(margin), template, int(number[0]) - page_index].append(line)
    min_page_count = 2 if page_count <= 4 else 3
    groups = (
        group for group in occurrences.values() if len({line.page_index for line in group}) >= min_page_count
    )
    return {line for group in groups for line in group}


def _split_paragraphs(lines: Sequence[Line]) -> Iterator[Paragraph]:
    spacings = Counter(
        round(spacing, 1)
        for previous, line in pairwise(lines)
        if 0.8 < (spacing := _compute_spacing(previous, line)) <= _MAX_LINE_SPACING
        and line.text[0].islower()  # So the line continues a paragraph.
    )
    line_spacing = spacings.most_common(1)[0][0] if spacings else _DEFAULT_LINE_SPACING
    median_length = median_high(len(line.text) for line in lines) if lines else 0
    row_by_line = {line: row for row in find_table_rows(lines) for line in row.lines}
    start = 0
    for end in range(1, len(lines) + 1):
        if row := row_by_line.get(lines[end - 1]):
            if lines[end - 1] is row.lines[-1]:
                yield row
            start = end
        elif (
            end == len(lines)
            or lines[end] in row_by_line
            or _is_paragraph_boundary(lines[end - 1], lines[end], line_spacing, median_length)
        ):
            yield Paragraph(list(lines[start:end]))
            start = end


def _compute_spacing(previous: Line, line: Line) -> float:
    return (previous.baseline - line.baseline) / max(line.font_size, 1)


def _is_paragraph_boundary(previous: Line, line: Line, line_spacing: float, median_length: int) -> bool:
    if _LIST_MARKER.match(line.text):
        return True
    smaller_size, larger_size = sorted((previous.font_size, line.font_size))
    is_style_change = previous.is_bold != line.is_bold or larger_size > _HEADING_SIZE_RATIO * smaller_size
    if is_style_change and not line.text[0].islower():
        return True
    if len(previous.text) < _SHORT_LINE_RATIO * median_length and _SENTENCE_END.search(previous.text):
        return True
    spacing = _compute_spacing(previous, line)
    if line.page_index != previous.page_index or spacing < -1:  # A new page or column.
        return bool(_SENTENCE_END.search(previous.text))
    if line.text[0].islower() and not _SENTENCE_END.search(previous.text):  # Spacing may vary between pages.
        return spacing > max(_MAX_LINE_SPACING, _PARAGRAPH_GAP_RATIO * line_spacing)
    return spacing > _PARAGRAPH_GAP_RATIO * line_spacing


def _classify_paragraphs(paragraphs: Sequence[Paragraph], body_size: float, is_body_bold: bool) -> None:
    """Mark list items, and short paragraphs in a large or bold font as headings ranked by font size."""
    for paragraph in paragraphs:
        line, text = paragraph.lines[0], " ".join(line.text for line in paragraph.lines)
        is_bold = not is_body_bold and all(line.is_bold for line in paragraph.lines)
        is_prominent = is_bold or line.font_size > _HEADING_SIZE_RATIO * body_size
        if is_prominent and len(text) <= _MAX_HEADING_LENGTH and not text.endswith((".", ",", ";")):
            paragraph.type = BlockType.HEADING
        elif _LIST_MARKER.match(text):
            paragraph.type = BlockType.LIST_ITEM
    headings = [paragraph for paragraph in paragraphs if paragraph.type is BlockType.HEADING]
    sizes = sorted({round(heading.lines[0].font_size) for heading in headings}, reverse=True)
    for heading in headings:
        heading.level = 1 + sizes.index(round(heading.lines[0].font_size))
