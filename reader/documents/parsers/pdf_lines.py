"""The geometry that is read from a PDF, and the blocks that are inferred from it."""

from dataclasses import dataclass, field
from typing import NamedTuple

from reader.documents.schema import BlockType


class Word(NamedTuple):
    """A word and its horizontal extent in points."""

    text: str
    left: float
    right: float


@dataclass(frozen=True, slots=True, eq=False)
class Line:
    """One line of a page. Lengths are in points, and `baseline` is measured from the bottom."""

    text: str
    words: tuple[Word, ...]
    page_index: int
    baseline: float
    page_height: float
    font_size: float
    is_bold: bool


@dataclass(slots=True)
class Paragraph:
    """The consecutive lines that form one block."""

    lines: list[Line]
    type: BlockType = BlockType.PARAGRAPH
    level: int = 0
    is_running_head: bool = False
    cells: list[list[str]] = field(default_factory=list)
    """Of a table row: the lines of text in each column."""
    is_first_row: bool = False
