"""HTML and XHTML, through selectolax. The text is the page's visible content."""

import html
import re
from collections.abc import Iterator
from typing import NamedTuple

lazy from selectolax.lexbor import LexborHTMLParser, LexborNode

from embeddings.errors import InputError
from reader.documents.builder import DocumentBuilder, collapse_whitespace
from reader.documents.parsers.text import check_no_nul
from reader.documents.schema import BlockType, Document

_HEADING_TAGS = ("h0", "h1", "h2", "h3", "h4", "h5", "h6")  # The Word parser writes `h0` for a title.
_BLOCK_TAGS = frozenset(
    "address article aside blockquote caption center dd details dialog div dl dt fieldset figcaption figure "  # noqa: SIM905
    "footer form header hr legend li main menu ol option p pre section summary table td th tr ul".split()
).union(_HEADING_TAGS)
_NON_CONTENT_SELECTOR = (
    "script, style, template, svg, iframe, nav, [role=navigation], [hidden]:not([hidden=until-found])"
)
_ANCHOR_SYMBOLS = ("¶", "#", "§", "🔗", "↑")
_MAX_COLUMN_SPAN = 100  # Pages write colspan="999" to mean the whole row.
# Comments are matched to skip their content. `<br/>` is excluded, because HTML reads `</br>` as another one.
_XML_SYNTAX = re.compile(
    r"""
      <!--.*?(?:-->|\Z)
    | <!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z)
    | <(?!br\b)(?P<tag>[\w:.-]++)(?P<attributes>(?:[^<>"'/]|"[^<"]*+"|'[^<']*+')*+)/>
    """,
    re.VERBOSE | re.DOTALL | re.IGNORECASE,
)


class _BlockStyle(NamedTuple):
    type: BlockType
    level: int = 0


def parse_html(data: bytes) -> Document:
    return convert_html_tree(LexborHTMLParser(_decode_page(data)))


def parse_xhtml(data: bytes) -> Document:
    """Parse as HTML, because an XML parser rejects `&nbsp;` without a DTD, and any malformed page."""
    return convert_html_tree(LexborHTMLParser(_XML_SYNTAX.sub(_convert_xml_syntax, _decode_page(data))))


def _convert_xml_syntax(match: re.Match[str]) -> str:
    """Return the HTML equivalent. HTML reads `<script/>` as a start tag, and a CDATA section as a comment."""
    if match["tag"]:
        return match.expand(r"<\g<tag>\g<attributes>></\g<tag>>")
    return match[0] if match["cdata"] is None else html.escape(match["cdata"])


def _decode_page(data: bytes) -> str:
    """Decode a page in the encoding that it declares, which by default is UTF-8."""
    # selectolax transcodes to UTF-8 only when it parses. Within `<plaintext>`, it builds no elements.
    source = LexborHTMLParser(data, encoding=True, is_fragment=True, fragment_tag="plaintext").raw_html
    check_no_nul(source)
    try:
        return source.decode()
    except UnicodeDecodeError as error:
        raise InputError(
            f"is not UTF-8 at byte {error.start} and declares no other charset; save it as UTF-8"
        ) from None


def convert_html_tree(tree: LexborHTMLParser) -> Document:
    anchors = [link for link in tree.css("a[href^='#']") if link.text().strip() in _ANCHOR_SYMBOLS]
    for node in [*anchors, *tree.css(_NON_CONTENT_SELECTOR)]:
        node.decompose(recursive=False)

    builder = DocumentBuilder()
    if (title := tree.css_first("title")) and not tree.css_first("h1"):
        builder.add_block(BlockType.HEADING, title.text())
    for style, content in _split_blocks(tree.body) if tree.body else ():
        if isinstance(content, str):
            builder.add_block(style.type, content, level=style.level)
        else:
            _add_table(builder, content)
    return builder.build_document()


def _split_blocks(root: LexborNode) -> Iterator[tuple[_BlockStyle, str | LexborNode]]:
    """Yield the text between block boundaries, and each data table as a node."""
    styles = [_BlockStyle(BlockType.PARAGRAPH)]
    fragments: list[str] = []
    # An explicit stack, because unclosed tags nest deeper than the recursion limit. None closes a block.
    stack: list[LexborNode | None] = [None, *_list_children_reversed(root)]
    while stack:
        node = stack.pop()
        if node is None or node.tag in _BLOCK_TAGS:
            text = "".join(fragments)
            is_code = styles[-1].type is BlockType.CODE
            yield styles[-1], text if is_code else "\n".join(map(collapse_whitespace, text.split("\n")))
            fragments.clear()
            if node is None:
                styles.pop()
            elif node.tag == "table" and _is_data_table(node):
                yield styles[-1], node
            else:
                styles.append(_get_block_style(node.tag, styles[-1]))
                stack += [None, *_list_children_reversed(node)]
        elif node.is_text_node:
            text = (node.text_content or "").replace("\u00ad", "")
            fragments.append(text if styles[-1].type is BlockType.CODE else text.replace("\n", " "))
        elif node.tag == "br":
            fragments.append("\n")
        else:
            stack += _list_children_reversed(node)


def _list_children_reversed(node: LexborNode) -> list[LexborNode]:
    return list(node.iter(include_text=True))[::-1]


def _get_block_style(tag: str | None, parent: _BlockStyle) -> _BlockStyle:
    if tag in _HEADING_TAGS:
        return _BlockStyle(BlockType.HEADING, _HEADING_TAGS.index(tag))
    if tag == "pre":
        return _BlockStyle(BlockType.CODE)
    return _BlockStyle(BlockType.LIST_ITEM) if tag == "li" else parent


def _is_data_table(table: LexborNode) -> bool:
    """A layout table has one cell, or contains sections or other tables."""
    return (
        table.attrs.get("role") != "presentation"
        and table.css_first(":is(td, th) + :is(td, th)") is not None
        and not any(part.css_first("table, td :is(h1, h2, h3)") for part in table.iter())
    )


def _add_table(builder: DocumentBuilder, table: LexborNode) -> None:
    """Keep columns aligned: a cell repeats in the rows that it spans, and blanks fill the columns."""
    if caption := table.css_first("caption"):
        builder.add_block(BlockType.PARAGRAPH, collapse_whitespace(_extract_cell_text(caption)))
    spanning_cells: dict[int, tuple[int, str]] = {}  # Column index to last row index and text.
    is_first = True
    for row_index, row in enumerate(table.css("tr")):
        spanning_cells = {column: cell for column, cell in spanning_cells.items() if cell[0] >= row_index}
        cells = {column: text for column, (_, text) in spanning_cells.items()}
        column = 0
        for cell in row.css("td, th"):
            while column in cells:
                column += 1
            column_span = min(_parse_span(cell, "colspan"), _MAX_COLUMN_SPAN)
            last_row_index = row_index + _parse_span(cell, "rowspan") - 1
            for text in [_extract_cell_text(cell), *[""] * (column_span - 1)]:
                cells[column] = text
                spanning_cells[column] = last_row_index, text
                column += 1
        if any(text.strip() for text in cells.values()):
            builder.add_row([cells.get(index, "") for index in range(max(cells) + 1)], is_first=is_first)
            is_first = False


def _extract_cell_text(cell: LexborNode) -> str:
    return " ".join(str(text) for _, text in _split_blocks(cell))


def _parse_span(cell: LexborNode, attribute: str) -> int:
    digits = re.match(r"\s*([1-9][0-9]{0,4})", cell.attrs.get(attribute) or "")
    return int(digits[1]) if digits else 1
