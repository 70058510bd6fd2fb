"""Plain text, and the decoding that the other text formats share."""

import re
from collections.abc import Iterator
from itertools import pairwise

from embeddings.errors import InputError
from reader.documents.builder import collapse_whitespace
from reader.documents.schema import LINE_BREAK, Block, BlockType, Document, Range, strip_range

_PARAGRAPH = re.compile(r"\S[^\r\n]*(?:(?:\r\n?|\n)[^\S\r\n]*+\S[^\r\n]*)*+")
_UNDERLINED_HEADING = re.compile(
    r"(?:[=-]{3,}+\s++)?(?P<title>\w[^\r\n]{0,100})[\r\n]\s*+"
    r"(?P<underline>={3,}+|-{3,}+)(?=[ \t]*+(?:[\r\n]|\Z))"
)
_PROSE = re.compile(r"\A(?:[-*•]|\(?\w{1,2}[.)]) |\w[.:?!]\Z")  # A list item, or a sentence.
_MAX_INDENT = 40


def decode_text(data: bytes) -> str:
    """Decode UTF-8. Line endings are kept, so that offsets index the file."""
    check_no_nul(data)
    try:
        return data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"is not UTF-8 at byte {error.start}; save it with the UTF-8 encoding") from None


def check_no_nul(data: bytes) -> None:
    """Reject NUL bytes. ASCII text in UTF-16 without a byte order mark is otherwise valid UTF-8."""
    if (offset := data.find(b"\0")) >= 0:
        raise InputError(
            f"is binary data or UTF-16, not UTF-8 text (NUL at byte {offset}); "
            "save it as UTF-8 without NULs, or give it the extension of its format"
        )


def list_line_ranges(text: str) -> list[Range]:
    """Return the range of each line, with its line break."""
    return list(pairwise([0, *(match.end() for match in LINE_BREAK.finditer(text)), len(text)]))


def parse_text(data: bytes) -> Document:
    text = decode_text(data)
    return Document(text, tuple(find_text_blocks(text)))


def find_text_blocks(text: str) -> Iterator[Block]:
    """Yield the paragraphs between blank lines, and the headings underlined with `=` or `-`."""
    lead_in_indent = None  # Of the previous paragraph, if it ends with a colon.
    for paragraph in _PARAGRAPH.finditer(text):
        start, end = paragraph.span()
        if heading := _UNDERLINED_HEADING.match(text, start, end):
            level = 1 if heading["underline"].startswith("=") else 2
            title = collapse_whitespace(heading["title"])
            yield Block(BlockType.HEADING, *strip_range(text, *heading.span("title")), level, title)
            start = heading.end()
        start, end = strip_range(text, start, end)
        if start < end:
            preceding = text[max(0, start - _MAX_INDENT) : start]
            indent = len(preceding[len(preceding.rstrip(" \t")) :].expandtabs())
            is_indented = lead_in_indent is not None and indent > lead_in_indent
            is_code = is_indented and not _PROSE.search(text[start:end])
            yield Block(BlockType.CODE if is_code else BlockType.PARAGRAPH, start, end)
            lead_in_indent = indent if text[end - 1] == ":" else None
