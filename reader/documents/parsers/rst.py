"""reStructuredText, through docutils. The text stays verbatim."""

import re
import sys
from array import array
from collections.abc import Iterator

lazy from docutils import frontend, nodes, utils
lazy from docutils.parsers.rst import Parser

from reader.documents.builder import collapse_whitespace
from reader.documents.parsers.errors import convert_parse_errors
from reader.documents.parsers.text import decode_text
from reader.documents.schema import Block, BlockType, Document, Range

_SETTINGS = {
    # `include`, `raw` and `csv-table` can otherwise read files and URLs.
    "file_insertion_enabled": False,
    "raw_enabled": False,
    # Level 5 is above every message, so a Sphinx directive is neither printed nor fatal.
    "report_level": 5,
    "halt_level": 5,
    "syntax_highlight": "none",
    "line_length_limit": sys.maxsize,
}
_CODE_DIRECTIVE = re.compile(r"\.\. +(?:code|code-block|sourcecode)::")


def parse_rst(data: bytes) -> Document:
    text = decode_text(data)
    settings = frontend.get_default_settings(Parser)
    vars(settings).update(_SETTINGS)
    tree = utils.new_document("document", settings)
    with convert_parse_errors("reStructuredText", "rename it to .txt to read it as plain text"):
        Parser().parse(text, tree)
        return Document(text, tuple(_BlockLocator(text).find_blocks(tree)))


class _BlockLocator:
    """Finds the source of each node, in document order.

    A node has its source without indentation, and no offset, so the search ignores whitespace.
    """

    def __init__(self, text: str) -> None:
        self._text = text
        self._compact_text = "".join(text.split())
        self._offsets = array(
            "L", (offset for offset, character in enumerate(text) if not character.isspace())
        )
        self._cursor = 0  # An index into `_compact_text` and `_offsets`.

    def find_blocks(self, parent: nodes.Element, level: int = 0, in_list: bool = False) -> Iterator[Block]:
        for node in parent.children:
            if isinstance(node, nodes.tgroup):
                yield from self._find_rows(node)
            elif isinstance(node, nodes.TextElement | nodes.field):
                yield from self._find_text_block(node, level, in_list)
            elif isinstance(node, nodes.system_message):
                # The source of a directive that docutils does not know is attached to its message.
                for source in node.findall(nodes.literal_block):
                    if location := self._find_source(source.rawsource):
                        is_code = _CODE_DIRECTIVE.match(source.rawsource)
                        yield Block(BlockType.CODE if is_code else BlockType.PARAGRAPH, *location)
            elif isinstance(node, nodes.Element):
                is_section, is_item = isinstance(node, nodes.section), isinstance(node, nodes.list_item)
                yield from self.find_blocks(node, level + is_section, in_list or is_item)

    def _find_text_block(self, node: nodes.Element, level: int, in_list: bool) -> Iterator[Block]:
        source = node.rawsource
        if isinstance(node, nodes.field):
            source = f":{node.children[0].astext()}: {getattr(node.children[1], 'rawsource', '')}"
        location = self._find_source(source)
        if location is None or isinstance(node, nodes.Invisible):
            return
        if isinstance(node, nodes.title) and isinstance(node.parent, nodes.section):
            yield Block(BlockType.HEADING, *location, level, collapse_whitespace(node.astext()))
        elif isinstance(node, nodes.FixedTextElement):
            yield Block(BlockType.CODE, *location)
        else:
            yield Block(BlockType.LIST_ITEM if in_list else BlockType.PARAGRAPH, *location)

    def _find_rows(self, table: nodes.tgroup) -> Iterator[Block]:
        rows = [row for part in table.children for row in part.children if isinstance(row, nodes.row)]
        spanning_until: dict[int, int] = {}  # Column index to the last row index that a cell above covers.
        block_count = 0
        for row_index, row in enumerate(rows):
            cells: list[Range | None] = []
            for entry in row.findall(nodes.entry, include_self=False):
                while spanning_until.get(len(cells), -1) >= row_index:
                    cells.append(None)
                for column_offset in range(1 + entry.get("morecols", 0)):
                    spanning_until[len(cells)] = row_index + entry.get("morerows", 0)
                    cells.append(None if column_offset else self._find_cell(entry))
            if found := [cell for cell in cells if cell]:
                start, end = found[0][0], found[-1][1]
                ranges = tuple(cell or (start, start) for cell in cells)
                yield Block(BlockType.TABLE_ROW, start, end, cells=ranges, row_index=block_count)
                block_count += 1
                self._skip_grid_row(start)

    def _skip_grid_row(self, start: int) -> None:
        """Move past the continuation lines of a grid table's row, whose text could match the next row."""
        if self._text[max(0, start - 80) : start].rstrip(" ").endswith("|"):
            self._cursor = max(self._cursor, self._compact_text.find("|+", self._cursor))

    def _find_cell(self, entry: nodes.entry) -> Range | None:
        """Find the cell's first paragraph, or its first line where neighbouring cells interleave with it."""
        content = entry.next_node(nodes.TextElement)
        if content is None:
            return None
        return self._find_source(content.rawsource) or self._find_source(content.rawsource.partition("\n")[0])

    def _find_source(self, source: str) -> Range | None:
        pattern = "".join(source.split())
        index = self._compact_text.find(pattern, self._cursor) if pattern else -1
        if index < 0:
            return None
        self._cursor = index + len(pattern)
        return self._offsets[index], self._offsets[self._cursor - 1] + 1
