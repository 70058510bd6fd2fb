"""Grouping a document's blocks by section and table row, and packing their units into passages."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

from augmentation.sentences import find_enclosing_sentences
from reader.documents.schema import Block, BlockType, Document
from reader.documents.tables import render_table
from reader.documents.units import MAX_BODY_LENGTH, Unit, is_lead_in, render_block

_VALUE = re.compile(r"\w: \S|[$€£¥]|\b\d{4}\b")

type TitledUnits = tuple[Sequence[str], Sequence[Unit]]
"""The titles that are a passage's context, outermost first, and its units."""


def pack_document(document: Document) -> Iterator[TitledUnits]:
    """Yield the content of each passage, which never spans two sections or two table rows."""
    blocks = document.blocks
    starts = [
        index for index in range(1, len(blocks)) if _is_group_boundary(blocks[index - 1], blocks[index])
    ]
    for start, end in pairwise([0, *starts, len(blocks)]):
        first, headings = blocks[start], document.get_headings(blocks[start].start)
        if first.type is BlockType.TABLE_ROW:
            for row in render_table(document, blocks[start:end]):
                yield from _pack_units(headings, row)
            continue
        if first.type is BlockType.HEADING and _is_statement(first, blocks[start + 1 : start + 2]):
            yield from _pack_units(headings[:-1], render_block(document, _convert_heading(document, first)))
        body = (block for block in blocks[start:end] if block.type is not BlockType.HEADING)
        yield from _pack_units(headings, (unit for block in body for unit in render_block(document, block)))


def find_last_sentence_start(text: str) -> int:
    return find_enclosing_sentences(text, len(text) - 1, len(text))[0]


def _is_group_boundary(previous: Block, block: Block) -> bool:
    if block.type is BlockType.TABLE_ROW:
        return not block.row_index
    return block.type is BlockType.HEADING or previous.type is BlockType.TABLE_ROW


def _is_statement(heading: Block, following: Sequence[Block]) -> bool:
    """Return whether to read a heading as text too: it has a value, such as a total, or nothing under it."""
    return bool(_VALUE.search(heading.title)) or all(
        block.type is BlockType.HEADING and block.level <= heading.level for block in following
    )


def _convert_heading(document: Document, heading: Block) -> Block:
    source = document.text[heading.start : heading.end]
    return Block(BlockType.PARAGRAPH, heading.end - len(source.lstrip("# ")), heading.end)


def _pack_units(headings: Sequence[str], units: Iterable[Unit]) -> Iterator[TitledUnits]:
    """Pack `units` up to `MAX_BODY_LENGTH`. A FAQ's question and a continued list's lead-in become titles."""
    question: list[str] = []
    lead_in: list[str] = []
    titles = headings
    packed: list[Unit] = []
    length = 0
    for unit in units:
        text = unit.text
        if unit.type is BlockType.PARAGRAPH:
            lead_in = []
        if packed and unit.type is BlockType.HEADING:
            yield titles, packed
            packed, length = [], 0
        elif packed and length + len(text) > MAX_BODY_LENGTH:
            # A lead-in moves to the passage of the unit that it introduces.
            carried_count = int(is_lead_in(packed[-1], unit))
            if len(packed) > carried_count:
                yield titles, packed[: len(packed) - carried_count]
                packed = packed[len(packed) - carried_count :]
                length, titles = sum(len(item.text) for item in packed), [*headings, *question]
        if unit.type is BlockType.HEADING:
            question, lead_in = [text], []
            continue
        if not packed:
            titles = [*headings, *question, *lead_in]
        packed.append(unit)
        length += len(text)
        if unit.type is BlockType.PARAGRAPH and text.endswith(":"):
            lead_in = [text[find_last_sentence_start(text) :]]
    if packed:
        yield titles, packed
