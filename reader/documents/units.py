"""Rendering blocks as units: the sentences, list items and code lines that passages are packed from."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from augmentation.sentences import split_sentences
from reader.documents.chunking import split_passages
from reader.documents.mapping import MappedText
from reader.documents.markup import render_range
from reader.documents.schema import Block, BlockType, Document, Range

MAX_BODY_LENGTH = 600
"""The characters of a passage after its headings. Only a single sentence may exceed it."""
MAX_HEADING_LENGTH = 200
_MIN_QUESTION_WORDS = 3
_MAX_LABEL_LENGTH = 60

_LIST_MARKER = re.compile(r"[>\s]{0,20}(?:[•●○◦▪■\uf0a7\uf0b7]\s*|(?:[-–*+]|\d{1,3}[.)])\s+)")
_DIRECTIVE = re.compile(r"\.\. +[\w:-]+::")
_CODE_HEADER = re.compile(r"\.\. +[\w-]+::.*+(?:\s++:[\w-]+:.*+)*+")
_CODE_LINE = re.compile(r"(?:[$>] ++)?+(?P<command>\S(?:\\[ \t]*+[\r\n]++|[^\r\n])*+)")
_COMMENT = re.compile(r"(?:#|//) (?=[A-Z])")  # Before a lowercase word, "#" may be a shell prompt.
_FENCE = re.compile(r"```|~~~")
_QUESTION_LABEL = re.compile(r"Q(?:uestion)?\d{0,3}[:.] ")
_ANSWER_LABEL = re.compile(r"(?:A(?:nswer)?\d{0,3}[:.]\s+)?")


class Unit(NamedTuple):
    """Text that stays in one passage."""

    type: BlockType
    """`HEADING` for a question that the following units answer."""
    parts: Sequence[str | MappedText]
    """An answer lies within one `MappedText`. A `str` is context only."""
    code_ranges: Sequence[Range] = ()
    """The document offsets of its inline commands, or of its line of a code block."""

    @property
    def text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)

    @property
    def is_punctuated(self) -> bool:
        return self.text.rstrip("\"'”’)").endswith(tuple(".!?:;,。"))


def is_lead_in(unit: Unit, following: Unit) -> bool:
    """Return whether `unit` introduces `following`, with a colon or as a label such as a defined term."""
    if unit.type is BlockType.TABLE_ROW:
        return False
    if unit.text.endswith(":"):
        return unit.type is not BlockType.CODE
    is_label = (
        unit.type is BlockType.PARAGRAPH and len(unit.text) <= _MAX_LABEL_LENGTH and ": " not in unit.text
    )
    is_labelled = following.type is BlockType.CODE or (
        following.type is BlockType.PARAGRAPH and following.is_punctuated
    )
    return is_label and is_labelled and not unit.is_punctuated


def render_block(document: Document, block: Block) -> Iterator[Unit]:
    """Yield the units of any block but a table row."""
    if block.type is BlockType.CODE:
        yield from _render_code(document.text, block)
        return
    marker = _LIST_MARKER.match(document.text, block.start, block.end) or _DIRECTIVE.match(
        document.text, block.start, block.end
    )
    start = marker.end() if marker else block.start
    rendered, code_ranges = render_range(document.text, start, block.end, has_markup=document.is_verbatim)
    is_item = block.type is BlockType.LIST_ITEM or (marker and marker.re is _LIST_MARKER)
    for low, high, is_question in _group_sentences(rendered.text):
        body = rendered.slice_range(low, high)
        if is_question:
            yield Unit(BlockType.HEADING, [body.text])
        elif any(map(str.isalnum, body.text)):
            first, last = body.pieces[0].start, body.pieces[-1].end
            enclosed = [code for code in code_ranges if first <= code[0] < last]
            yield Unit(BlockType.LIST_ITEM if is_item else BlockType.PARAGRAPH, [body], enclosed)


def _group_sentences(text: str) -> Iterator[tuple[int, int, bool]]:
    """Yield ranges of about equal length, and whether each is the question of a FAQ."""
    target_length = len(text) / -(-len(text) // MAX_BODY_LENGTH) if text else 0
    group: Range | None = None
    is_faq = False
    for start, end in split_sentences(text):
        is_question = (
            text[end - 1] in "?？"
            and end - start <= MAX_HEADING_LENGTH
            and text.count(" ", start, end) >= _MIN_QUESTION_WORDS - 1
            and bool(is_faq or not start or _QUESTION_LABEL.match(text, start))
        )
        if group and (
            is_question or group[1] - group[0] >= target_length or end - group[0] > MAX_BODY_LENGTH
        ):
            yield *group, False
            group = None
        if is_question:
            is_faq = True
            yield start, end, True
        elif group:
            group = group[0], end
        else:
            label = _ANSWER_LABEL.match(text, start, end)
            start = label.end() if label and (is_faq or ":" in label[0]) else start
            *chunks, group = ((start + low, start + high) for low, high in split_passages(text[start:end]))
            yield from ((*chunk, False) for chunk in chunks)
    if group:
        yield *group, False


def _render_code(text: str, block: Block) -> Iterator[Unit]:
    """Yield each line with its continuation lines, without fences and shell prompts."""
    header = _CODE_HEADER.match(text, block.start, block.end)
    for line in _CODE_LINE.finditer(text, header.end() if header else block.start, block.end):
        if _FENCE.match(line["command"]) or not any(map(str.isalnum, line["command"])):
            continue
        start, end = line.start("command"), line.start("command") + len(line["command"].rstrip())
        if comment := _COMMENT.match(text, start, end):
            yield from render_block(
                Document(text, is_verbatim=False), Block(BlockType.PARAGRAPH, comment.end(), end)
            )
            continue
        for low, high in split_passages(text[start:end]):
            rendered, _ = render_range(text, start + low, start + high, has_markup=False)
            if rendered.text:
                yield Unit(BlockType.CODE, [rendered], [(start + low, start + high)])
