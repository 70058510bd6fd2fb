"""CommonMark with GitHub's tables, through markdown-it-py. The text stays verbatim."""

import re
import string
from collections.abc import Iterator, Sequence
from itertools import takewhile
from typing import Any

lazy from markdown_it import MarkdownIt
lazy from markdown_it.token import Token

from reader.documents.builder import collapse_whitespace
from reader.documents.parsers.text import decode_text, list_line_ranges
from reader.documents.schema import Block, BlockType, Document, Range, strip_range

_FRONT_MATTER = re.compile(r"---[ \t]*[\r\n]+[\w-]+:.*?[\r\n]---[ \t]*(?=[\r\n]|\Z)", re.DOTALL)
_FRONT_MATTER_FIELD = re.compile(
    r"""
    [\r\n](?P<key>[\w-]+:)[ \t]*+
    (?![\r\n]\s*+(?:-\s|\#|[^\r\n"']*?:\s))                                 # not a nested list or mapping
    (?P<block_header>[>|][-+\d]{0,2}[ \t]*+(?:\#[^\r\n]*+)?(?=[\r\n]))?+    # of a YAML block scalar
    (?P<value>
        [^\r\n]*+
        (?:\s++(?<=[ \t])(?(block_header)|(?!\#))[^\r\n]++)*+               # indented continuation lines
    )
    """,
    re.VERBOSE,
)
_UNSPACED_HEADING = re.compile(r"(#{1,6})([A-Z][^\r\n#]{1,80})")  # Markdown before CommonMark allowed it.
_HTML_TABLE = re.compile(r"<(?:table|thead|tbody|tr)\b", re.IGNORECASE)
_HTML_TABLE_TAG = re.compile(r"<(/?)(table|thead|tbody|tr|td|th)\b[^<>]*+>", re.IGNORECASE)


def parse_markdown(data: bytes) -> Document:
    text = decode_text(data)
    return Document(text, find_markdown_blocks(text))


def find_markdown_blocks(text: str) -> tuple[Block, ...]:
    front_matter = _FRONT_MATTER.match(text)
    body_start = front_matter.end() if front_matter else 0
    # Front matter is masked, because CommonMark reads its closing `---` as a heading's underline.
    blocks = list(_find_blocks(re.sub(r"[^\r\n]", " ", text[:body_start]) + text[body_start:]))
    return (*_find_front_matter_blocks(text, body_start), *blocks)


def _find_front_matter_blocks(text: str, end: int) -> Iterator[Block]:
    """Yield the title as a heading, and each other top-level field with a scalar value as a paragraph."""
    for field in _FRONT_MATTER_FIELD.finditer(text, 0, end):
        padding = string.whitespace + ("" if field["block_header"] else "\"'")
        value = field["value"].strip(padding)
        if not value:
            continue
        value_start = field.end("value") - len(field["value"].lstrip(padding))
        value_end = value_start + len(value)
        if field["key"] == "title:":
            yield Block(BlockType.HEADING, value_start, value_end, title=collapse_whitespace(value))
        elif field["block_header"]:  # Two blocks exclude the header. The key is the value's lead-in.
            yield Block(BlockType.PARAGRAPH, *field.span("key"))
            yield Block(BlockType.PARAGRAPH, value_start, value_end)
        else:
            yield Block(BlockType.PARAGRAPH, field.start("key"), value_end)


def _find_blocks(text: str) -> Iterator[Block]:
    environment: dict[str, Any] = {}  # Collects the link definitions that a heading may refer to.
    # Inline parsing takes most of the time, and only headings need it.
    tokens = MarkdownIt().enable("table").disable("inline").parse(text, environment)
    inline_parser = MarkdownIt()
    lines = list_line_ranges(text)
    list_depth = row_index = 0
    for index, token in enumerate(tokens):
        if token.tag == "li":
            list_depth += token.nesting
        if token.map is None:
            continue
        start, end = strip_range(text, lines[token.map[0]][0], lines[token.map[1] - 1][1])
        match token.type:
            case "heading_open":
                content = tokens[index + 1].content
                title = _strip_markup(inline_parser.parseInline(content, environment)[0])
                yield Block(BlockType.HEADING, start, end, int(token.tag.removeprefix("h")), title)
            case "html_block" if _HTML_TABLE.match(text, start, end):
                yield from _find_html_rows(text, start, end)
            case "paragraph_open" if heading := _UNSPACED_HEADING.fullmatch(text, start, end):
                yield Block(BlockType.HEADING, start, end, len(heading[1]), heading[2])
            case "paragraph_open" | "html_block":
                yield Block(BlockType.LIST_ITEM if list_depth else BlockType.PARAGRAPH, start, end)
            case "fence" | "code_block":
                yield Block(BlockType.CODE, start, end)
            case "table_open":
                row_index = 0
            case "tr_open":
                following = (tokens[position] for position in range(index, len(tokens)))
                row_tokens = takewhile(lambda token: token.type != "tr_close", following)
                contents = [token.content for token in row_tokens if token.type == "inline"]
                cells = tuple(_locate_cells(text, start, end, contents))
                yield Block(BlockType.TABLE_ROW, start, end, cells=cells, row_index=row_index)
                row_index += 1


def _find_html_rows(text: str, start: int, end: int) -> Iterator[Block]:
    """Yield the rows of a table written in HTML. selectolax gives no offsets."""
    rows: list[list[Range]] = [[]]
    tags = list(_HTML_TABLE_TAG.finditer(text, start, end))
    for tag, next_start in zip(tags, [*(tag.start() for tag in tags[1:]), end], strict=False):
        content = strip_range(text, tag.end(), next_start)
        if not tag[1] and tag[2].lower() in ("td", "th"):
            rows[-1].append(content)
        elif tag[2].lower() == "tr":
            rows.append([])
        elif content[0] < content[1] and not any(rows):  # A caption.
            yield Block(BlockType.PARAGRAPH, *content)
    for row_index, cells in enumerate(filter(None, rows)):
        yield Block(BlockType.TABLE_ROW, cells[0][0], cells[-1][1], cells=tuple(cells), row_index=row_index)
    if any(rows) and tags[-1][1] and text[tags[-1].end() : end].strip():
        yield Block(BlockType.PARAGRAPH, *strip_range(text, tags[-1].end(), end))


def _strip_markup(inline: Token) -> str:
    contents = (
        " " if child.type == "softbreak" else child.content
        for child in inline.children or ()
        if child.type in ("text", "code_inline", "softbreak")
    )
    return collapse_whitespace("".join(contents))


def _locate_cells(text: str, start: int, end: int, contents: Sequence[str]) -> Iterator[Range]:
    """Find each cell in its row, because tokens have line numbers but no columns."""
    for content in contents:
        source = content.replace("|", r"\|")
        if (offset := text.find(source, start, end)) < 0:
            offset, source = start, ""
        start = offset + len(source)
        yield offset, start
