"""Passages: the text that the models read, with offsets back into the document.

A passage of a parsed document is `Directory > File name > Heading > Subheading:` and a line break, then
part of one section or one table row.
"""

import json
import re
from collections.abc import Iterable, Sequence
from copy import replace
from dataclasses import astuple, dataclass
from pathlib import PurePath
from typing import NamedTuple, Self

from reader.documents.chunking import split_passages
from reader.documents.mapping import Piece, map_range, shift_pieces
from reader.documents.markup import normalize_letters
from reader.documents.packing import find_last_sentence_start, pack_document
from reader.documents.parsers.markdown import find_markdown_blocks
from reader.documents.schema import SECTION_SEPARATOR, BlockType, Document, Range
from reader.documents.units import MAX_HEADING_LENGTH, Unit, is_lead_in

PASSAGE_FORMAT = 5
"""Raise it when a parser or `create_passages` changes its output, so that stored passages are rebuilt."""

_MAX_PREFIX_LENGTH = 400
_STRUCTURE = re.compile(
    r"""
      ^\#{1,6}[ ]\S                             # a heading
    | ^``` | :\r?\n\r?\n(?:[ ]{4}|\t)\S         # a code block
    | ^\|?[ ]?:?-{3,}+:?[ ]?\|                  # the line under a table's header
    | ^Q:[ ] | \A[^\n.]{1,200}\?\r?\n\s*+\S     # a FAQ
    """,
    re.MULTILINE | re.VERBOSE,
)
_INLINE_CODE = re.compile(r"`([^`\n]{1,500}+)`")
_NAME_SEPARATOR = re.compile(r"_|(?<!\d)-|-(?!\d)")  # Not the hyphens of a date.


class Command(NamedTuple):
    """The document offsets of inline code with several words, or of a line of a code block."""

    lead_in_start: int
    """Of the sentence that introduces it, or `start` if there is none."""
    start: int
    end: int


@dataclass(frozen=True, slots=True)
class Passage:
    """The unit that is retrieved and read. It depends on its own document alone."""

    text: str
    pieces: Sequence[Piece]
    prefix_length: int = 0
    answer_ranges: Sequence[Range] | None = None
    """The ranges of `text` that an answer must lie within. None for a text without structure."""
    commands: Sequence[Command] = ()
    is_table_row: bool = False

    def map_span(self, start: int, end: int) -> Range:
        """Return the document offsets of `text[start:end]`."""
        return map_range(self.pieces, start, end)

    def serialize_json(self) -> str:
        return json.dumps(astuple(self), separators=(",", ":"))

    @classmethod
    def parse_json(cls, serialized: str) -> Self:
        text, pieces, prefix_length, ranges, commands, is_table_row = json.loads(serialized)
        pieces, commands = list(map(Piece._make, pieces)), tuple(map(Command._make, commands))
        return cls(text, pieces, prefix_length, ranges and list(map(tuple, ranges)), commands, is_table_row)


def create_passages(document: Document) -> list[Passage]:
    """Split a document by its blocks. A text without any is read as it is, unless it has Markdown's."""
    if not document.blocks and _STRUCTURE.search(document.text):
        document = replace(document, blocks=find_markdown_blocks(document.text))
    if not document.blocks:
        return [_create_plain_passage(document.text, *bounds) for bounds in split_passages(document.text)]
    stem = [PurePath(document.name).stem] if document.name else []
    names = [_NAME_SEPARATOR.sub(" ", name) for name in (*document.directories, *stem)]
    return [
        _build_passage(_format_prefix([*names, *titles]), units) for titles, units in pack_document(document)
    ]


def _create_plain_passage(text: str, start: int, end: int) -> Passage:
    commands = tuple(
        Command(code.start(1), *code.span(1))
        for code in _INLINE_CODE.finditer(text, start, end)
        if " " in code[1]
    )
    return Passage(*normalize_letters(text[start:end], start), commands=commands)


def _format_prefix(titles: Iterable[str]) -> str:
    """Join the distinct titles. If they are too long, the outermost headings are dropped."""
    # Truncated again, because normalization can expand one letter to eighteen.
    normalized = (normalize_letters(title[:MAX_HEADING_LENGTH]).text[:MAX_HEADING_LENGTH] for title in titles)
    cleaned = (" ".join(title.split()).rstrip(":") for title in normalized)
    distinct = list({title.casefold(): title for title in cleaned if any(map(str.isalnum, title))}.values())
    while sum(map(len, distinct)) > _MAX_PREFIX_LENGTH:
        del distinct[1]
    return f"{SECTION_SEPARATOR.join(distinct)}:\n" if distinct else ""


def _build_passage(prefix: str, units: Sequence[Unit]) -> Passage:
    text = prefix
    pieces: list[Piece] = []
    answer_ranges: list[Range] = []
    commands: list[Command] = []
    is_introduced = False
    for unit, following in zip(units, [*units[1:], None], strict=True):
        commands += [Command(start, start, end) for start, end in unit.code_ranges]
        if is_introduced and unit.type is BlockType.CODE:
            # Without the separator, which has no offsets and after CJK punctuation counts as a sentence.
            low, high = answer_ranges[-1]
            lead_in_start = max(low, find_last_sentence_start(text[:high]))
            commands[-1] = commands[-1]._replace(lead_in_start=map_range(pieces, lead_in_start, len(text))[0])
        for part in ["- ", *unit.parts] if unit.type is BlockType.LIST_ITEM else unit.parts:
            if not isinstance(part, str):
                pieces += shift_pieces(part.pieces, len(text))
                answer_ranges.append((len(text), len(text) + len(part.text)))
            text += part if isinstance(part, str) else part.text
        is_introduced = following is not None and is_lead_in(unit, following)
        text += _select_separator(unit, following, is_introduced=is_introduced)
    is_table_row = units[0].type is BlockType.TABLE_ROW
    return Passage(text.rstrip(), pieces, len(prefix), answer_ranges, tuple(commands), is_table_row)


def _select_separator(unit: Unit, following: Unit | None, *, is_introduced: bool) -> str:
    """Tokenizers drop line breaks, which only mark the sentences that the rescorer selects from."""
    if is_introduced and following and following.type is not BlockType.LIST_ITEM:
        return " " if unit.text.endswith(":") else ": "
    punctuation = "" if unit.type is BlockType.LIST_ITEM or unit.is_punctuated else "."
    return punctuation + (" " if unit.type is BlockType.TABLE_ROW else "\n\n ")
