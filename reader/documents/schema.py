"""The structure that every format is parsed into: a text, and blocks with offsets into it."""

import re
from array import array
from bisect import bisect_right
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

type Range = tuple[int, int]
"""Character offsets: an inclusive start and an exclusive end."""

LINE_BREAK = re.compile(r"\r\n?|\n")
SECTION_SEPARATOR = " > "


def strip_range(text: str, start: int, end: int) -> Range:
    """Return the range without its leading and trailing whitespace."""
    start = end - len(text[start:end].lstrip())
    return start, start + len(text[start:end].rstrip())


class BlockType(StrEnum):
    """The structural role of a block."""

    HEADING = "heading"
    PARAGRAPH = "paragraph"
    LIST_ITEM = "list_item"
    TABLE_ROW = "table_row"
    CODE = "code"


@dataclass(frozen=True, slots=True)
class Block:
    """The element at `text[start:end]` of a document."""

    type: BlockType
    start: int
    end: int
    level: int = 0
    """Of a heading: 1 is the outermost, and 0 is a title from the file's metadata."""
    title: str = ""
    """Of a heading: its text without markup."""
    cells: tuple[Range, ...] = ()
    """Of a table row: one range for each column. The range of a blank cell is empty."""
    row_index: int = 0
    """Of a table row: its index in its table. Row 0 is normally the header."""
    line: int | None = None
    """In a sheet: the CSV line or the Excel row on which the block starts."""


@dataclass(frozen=True, slots=True)
class Location:
    """The position of an offset in its file. A field is None where the format or the document has none."""

    page: int | None
    line: int | None
    section: str | None
    """The enclosing headings, outermost first, joined by `SECTION_SEPARATOR`."""

    def __str__(self) -> str:
        parts = (self.page and f"page {self.page}", self.line and f"line {self.line}", self.section)
        return ", ".join(part for part in parts if part)


@dataclass(frozen=True)
class Document:
    """The text that answers are quoted from, and its structure."""

    text: str
    blocks: tuple[Block, ...] = ()
    """In order of `start`. Markup between blocks belongs to none."""
    name: str | None = None
    is_verbatim: bool = True
    """Whether `text` is the decoded file, so that its lines are the file's lines."""
    page_starts: tuple[int, ...] = ()
    """Of a PDF: the offset at which each page starts."""
    warnings: tuple[str, ...] = ()
    """One message for each part of the file that was not read."""
    directories: tuple[str, ...] = ()
    """Those between the directory that was named and the file. They are context, like `name`."""

    def locate_offset(self, offset: int) -> Location:
        """Return the page or line, and the section, of the character at `offset`."""
        if self.is_verbatim:
            line: int | None = 1 + bisect_right(self._line_break_offsets, offset - 1)
        else:
            block_count = bisect_right(self.blocks, offset, key=lambda block: block.start)
            line = self.blocks[block_count - 1].line if block_count else None
        section = SECTION_SEPARATOR.join(self.get_headings(offset))
        return Location(bisect_right(self.page_starts, offset) or None, line, section or None)

    def get_headings(self, offset: int) -> tuple[str, ...]:
        """Return the titles of the headings that enclose `offset`, outermost first."""
        return self._sections[bisect_right(self._sections, offset, key=lambda section: section[0]) - 1][1]

    @cached_property
    def _line_break_offsets(self) -> array[int]:
        return array("q", (match.start() for match in LINE_BREAK.finditer(self.text)))

    @cached_property
    def _sections(self) -> list[tuple[int, tuple[str, ...]]]:
        """The start of each section, and the titles of its headings."""
        sections: list[tuple[int, tuple[str, ...]]] = [(0, ())]
        headings: list[Block] = []
        for block in self.blocks:
            if block.type is BlockType.HEADING:
                headings = [*(heading for heading in headings if heading.level < block.level), block]
                # A document's title is often repeated as its first heading.
                titles = dict.fromkeys(heading.title for heading in headings if heading.title)
                sections.append((block.start, tuple(titles)))
        return sections
