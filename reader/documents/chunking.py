"""Splitting a document into the passages that are retrieved and read."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from augmentation.sentences import find_last_sentence_end, find_last_word_end, is_sentence_final_line
from reader.documents.schema import Range, strip_range

# All in characters.
MAX_UNSPLIT_LENGTH = 4000
"""A text of at most this length is one passage."""
MIN_PASSAGE_LENGTH = 600
"""A shorter paragraph is merged with the next, so that it has some context."""
MAX_PASSAGE_LENGTH = 1500
"""About what fits in one window of the reader."""
LENGTH_TOLERANCE = 300
"""A paragraph may exceed `MAX_PASSAGE_LENGTH` by this much, which avoids a very short remainder."""
MIN_OVERLAP = 200
"""The overlap of consecutive chunks of one paragraph, which exceeds the length of an answer."""
_MAX_HEADING_LENGTH = 100

_BLANK_LINE = re.compile(r"\n[^\S\n]*\n")
_NEWLINE = re.compile(r"\n")


def split_passages(text: str) -> list[Range]:
    """Return ordered character ranges that cover all of `text` except whitespace."""
    if len(text) <= MAX_UNSPLIT_LENGTH:
        return [(0, len(text))] if text.strip() else []
    sections = _merge_short_paragraphs(_merge_headings(text, _split_paragraphs(text)))
    return [
        chunk for section in sections for chunk in _strip_ranges(text, _split_with_overlap(text, *section))
    ]


def _split_paragraphs(text: str) -> Iterator[Range]:
    blank_lines = (match.start() for match in _BLANK_LINE.finditer(text))
    for start, end in _split_range(text, 0, len(text), blank_lines):
        if end - start <= MAX_PASSAGE_LENGTH:
            yield start, end
        else:  # Text from a word processor or a PDF has no blank line between its paragraphs.
            newlines = (match.start() for match in _NEWLINE.finditer(text, start, end))
            yield from _split_range(
                text, start, end, (offset for offset in newlines if is_sentence_final_line(text, offset))
            )


def _split_range(text: str, start: int, end: int, split_offsets: Iterable[int]) -> Iterator[Range]:
    return _strip_ranges(text, pairwise([start, *split_offsets, end]))


def _strip_ranges(text: str, ranges: Iterable[Range]) -> Iterator[Range]:
    stripped = (strip_range(text, *bounds) for bounds in ranges)
    return ((start, end) for start, end in stripped if start < end)


def _merge_headings(text: str, paragraphs: Iterable[Range]) -> Iterator[Range]:
    """Merge each heading, or lead-in such as "Bring these:", with the next paragraph."""
    heading = None
    for start, end in paragraphs:
        merged = (heading[0] if heading else start, end)
        if end - start <= _MAX_HEADING_LENGTH and (text[start] == "#" or text[end - 1] not in ".!。！"):
            heading = merged
        else:
            heading = None
            yield merged
    if heading:
        yield heading


def _merge_short_paragraphs(paragraphs: Iterable[Range]) -> list[Range]:
    sections: list[Range] = []
    for start, end in paragraphs:
        if sections:
            first, last = sections[-1]
            if last - first < LENGTH_TOLERANCE or (
                last - first < MIN_PASSAGE_LENGTH and end - first <= MAX_PASSAGE_LENGTH
            ):
                sections[-1] = first, end
                continue
        sections.append((start, end))
    return sections


def _split_with_overlap(text: str, start: int, end: int) -> Iterator[Range]:
    while end - start > MAX_PASSAGE_LENGTH + LENGTH_TOLERANCE:
        split_offset = _find_split_offset(
            text, start + MIN_PASSAGE_LENGTH + LENGTH_TOLERANCE, start + MAX_PASSAGE_LENGTH
        )
        yield start, split_offset
        start = _find_split_offset(text, split_offset - 2 * MIN_OVERLAP, split_offset - MIN_OVERLAP)
    yield start, end


def _find_split_offset(text: str, low: int, high: int) -> int:
    return find_last_sentence_end(text, low, high) or find_last_word_end(text, low, high) or high
