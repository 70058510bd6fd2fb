"""Splits a text into segments short enough to translate, and substitutes their translations."""

import re
from collections.abc import Iterator, Sequence

from augmentation.sentences import split_sentences

type Span = tuple[int, int]
"""Start and end in characters; the end is exclusive."""

MAX_SEGMENT_CHARACTERS = 300
"""Translators trained on sentences omit clauses from longer inputs."""
SEPARATORS = (re.compile(r"[;:.!?]\s+(?=\S)"), re.compile(r",\s+(?=\S)"), re.compile(r"\s+(?=\S)"))
"""Where to split a long sentence, in order of preference."""


def split_segments(text: str) -> list[Span]:
    """Return the sentences of `text`, with long ones split further. Only whitespace is omitted."""
    return [
        segment for start, end in split_sentences(text) for segment in _split_long_sentence(text, start, end)
    ]


def partition_segments(segments: Sequence[Span], answer: Span) -> tuple[list[Span], list[Span], list[Span]]:
    """Return the segments before `answer`, those that overlap it, and those after it."""
    return (
        [segment for segment in segments if segment[1] <= answer[0]],
        [segment for segment in segments if segment[1] > answer[0] and segment[0] < answer[1]],
        [segment for segment in segments if segment[0] >= answer[1]],
    )


def replace_segments(text: str, region: Span, replacements: dict[Span, str]) -> str:
    """Return the `region` of `text`, with the `replacements` inside it applied."""
    position, stop = region
    parts = []
    for (start, end), replacement in sorted(replacements.items()):
        if position <= start and end <= stop:
            parts += [text[position:start], replacement]
            position = end
    return "".join(parts) + text[position:stop]


def _split_long_sentence(text: str, start: int, end: int) -> Iterator[Span]:
    while end - start > MAX_SEGMENT_CHARACTERS and (separator := _find_split_offset(text, start, end)):
        yield start, start + len(text[start:separator].rstrip())
        start = separator
    if start < end:
        yield start, end


def _find_split_offset(text: str, start: int, end: int) -> int | None:
    """Return the start of the next segment, avoiding a very short segment on either side if possible."""
    margin = MAX_SEGMENT_CHARACTERS // 4
    for pattern in SEPARATORS:
        if separators := list(
            pattern.finditer(text, start + margin, min(start + MAX_SEGMENT_CHARACTERS, end - margin))
        ):
            return separators[-1].end()
    separator = SEPARATORS[-1].search(text, start, end)
    return separator.end() if separator else None
