"""Assembling the text and blocks of a format whose text has to be extracted."""

from collections.abc import Sequence

from reader.documents.limits import check_size
from reader.documents.schema import Block, BlockType, Document


def collapse_whitespace(text: str) -> str:
    return " ".join(text.split())


class DocumentBuilder:
    """Separates blocks with a blank line, and writes a table row as `| cell | cell |` on its own line."""

    def __init__(self) -> None:
        self._parts: list[str] = []
        self._blocks: list[Block] = []
        self._length = 0

    def add_block(self, block_type: BlockType, text: str, *, level: int = 0, line: int | None = None) -> int:
        """Append `text` unless it is blank, and return its offset."""
        text = text.strip("\n").rstrip() if block_type is BlockType.CODE else text.strip()
        if not text:
            return self._length
        start = self._append_text("\n\n", text)
        title = collapse_whitespace(text) if block_type is BlockType.HEADING else ""
        self._blocks.append(Block(block_type, start, self._length, level, title, line=line))
        return start

    def add_row(self, cells: Sequence[str], *, is_first: bool, line: int | None = None) -> int:
        """Append a table row, and return its offset. `is_first` starts a new table."""
        cells = [collapse_whitespace(cell) for cell in cells]
        row_index = 0 if is_first else self._blocks[-1].row_index + 1
        start = self._append_text("\n\n" if is_first else "\n", f"| {' | '.join(cells)} |")
        ranges, offset = [], start + len("| ")
        for cell in cells:
            ranges.append((offset, offset + len(cell)))
            offset += len(cell) + len(" | ")
        self._blocks.append(
            Block(
                BlockType.TABLE_ROW, start, self._length, cells=tuple(ranges), row_index=row_index, line=line
            )
        )
        return start

    def build_document(self, *, page_starts: Sequence[int] = (), warnings: Sequence[str] = ()) -> Document:
        return Document(
            "".join(self._parts),
            tuple(self._blocks),
            is_verbatim=False,
            page_starts=tuple(page_starts),
            warnings=tuple(warnings),
        )

    def _append_text(self, separator: str, text: str) -> int:
        self._parts.append(separator + text if self._parts else text)
        self._length += len(self._parts[-1])
        check_size(self._length)
        return self._length - len(text)
