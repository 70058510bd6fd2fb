"""Finding an answer in its context when its start is wrong or missing."""

import re
import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import islice
from typing import NamedTuple

from reader.data.schema import Cause, Span

# Characters that word processors substitute for one another while the answer is typed.
HOMOGLYPHS = ("'‘’ʼ", '"“”„«»', "-‐‑–—−")
_HOMOGLYPH_PATTERNS = {character: f"[{re.escape(group)}]" for group in HOMOGLYPHS for character in group}
_INSIDE_NUMBER = re.compile(r"(?<=\d)[.,]?\d|(?<=\d[.,])\d")
_INITIAL_SEARCH_RADIUS = 64
# Other units that tools count offsets in: the text that each counts differently, and its length in that unit.
_OFFSET_UNITS: dict[str, Callable[[str], int]] = {
    "[\U00010000-\U0010ffff]": lambda _: 2,  # UTF-16
    "[^\0-\x7f]": lambda character: len(character.encode(errors="replace")),  # UTF-8
    "\r\n": lambda _: 1,  # Counted before the line endings were converted.
}


class AnswerMatch(NamedTuple):
    """An answer's span, and the repair that found it. `cause` is None if the label was correct."""

    span: Span | None
    cause: Cause | None


class AnswerLocator:
    """Locates answers in one context. A repair takes time linear in the offset's error."""

    def __init__(self, context: str) -> None:
        self.context = context

    def locate_answer(self, answer: str, start: int | None) -> AnswerMatch:
        """Find a non-blank `answer`, without its outer whitespace, at or near `start` if there is one."""
        text = answer.strip()
        if start is None:
            return self._locate_first(text)
        padding = len(answer) - len(answer.lstrip())
        for position in (start + padding, start):
            if self.context.startswith(text, position):
                return AnswerMatch(
                    (position, position + len(text)), None if text == answer else Cause.TRIMMED
                )
        return self._locate_nearest(text, start + padding)

    def _locate_nearest(self, text: str, start: int) -> AnswerMatch:
        # A unit mismatch grows along the context until a wrong occurrence is nearer, so it is undone first.
        converted = {
            start - shifts[bisect_right(offsets, start) - 1] for offsets, shifts in self._shift_tables
        }
        starts = [position for position in converted if self.context.startswith(text, position)]
        exact = [
            (position, position + len(text)) for position in starts or self._find_neighbours(text, start)
        ]
        spans = exact or list(_find_respelled(self.context, text))
        if not spans:
            return AnswerMatch(None, Cause.NOT_FOUND)
        best = min(
            spans,
            key=lambda span: (
                span[0] not in converted,
                abs(span[0] - start),
                splits_word(self.context, span),
                span,
            ),
        )
        return AnswerMatch(best, Cause.START_MOVED if exact else Cause.RESPELLED)

    def _find_neighbours(self, text: str, start: int) -> list[int]:
        """Return the occurrences next to `start` on each side, in the smallest window that holds any."""
        start, radius = min(start, len(self.context)), _INITIAL_SEARCH_RADIUS
        while True:
            before = self.context.rfind(text, max(0, start - radius), start + len(text))
            after = self.context.find(text, start, start + radius + len(text))
            if max(before, after) >= 0 or radius >= len(self.context):
                return [position for position in (before, after) if position >= 0]
            radius *= 4

    def _locate_first(self, text: str) -> AnswerMatch:
        context = self.context
        if spans := list(islice(_filter_whole_words(context, _find_exact(context, text)), 2)):
            return AnswerMatch(spans[0], Cause.AMBIGUOUS if len(spans) > 1 else Cause.START_FOUND)
        if span := next(_filter_whole_words(context, _find_respelled(context, text)), None):
            return AnswerMatch(span, Cause.RESPELLED)
        span = next(_find_exact(context, text), None)
        return AnswerMatch(span, Cause.INSIDE_WORD if span else Cause.NOT_FOUND)

    @cached_property
    def _shift_tables(self) -> list[tuple[list[int], list[int]]]:
        """For each offset unit: sorted offsets in it, and by how much each exceeds the character offset."""
        tables = []
        for pattern, count_units in _OFFSET_UNITS.items():
            offsets, shifts = [0], [0]
            for match in re.finditer(pattern, self.context):
                shifts.append(shifts[-1] + count_units(match[0]) - len(match[0]))
                offsets.append(match.end() + shifts[-1])
            tables.append((offsets, shifts))
        return tables


def contains_whole_words(context: str, text: str) -> bool:
    return bool(text) and any(_filter_whole_words(context, _find_exact(context, text)))


def splits_word(context: str, span: Span) -> bool:
    """Return whether `span` starts or ends inside a word or a number."""
    return any(0 < offset < len(context) and _is_inside_word(context, offset) for offset in span)


def _is_inside_word(context: str, offset: int) -> bool:
    before, after = context[offset - 1], context[offset]
    # Scripts without case, like Chinese, may be split anywhere.
    if unicodedata.combining(after) or all(letter.lower() != letter.upper() for letter in (before, after)):
        return True
    return _INSIDE_NUMBER.match(context, offset) is not None


def _filter_whole_words(context: str, spans: Iterator[Span]) -> Iterator[Span]:
    return (span for span in spans if not splits_word(context, span))


def _find_exact(context: str, text: str) -> Iterator[Span]:
    start = -1
    while (start := context.find(text, start + 1)) >= 0:
        yield start, start + len(text)


def _find_respelled(context: str, text: str) -> Iterator[Span]:
    """Yield the occurrences, ignoring case, whitespace, homoglyphs and Unicode normalization."""
    spellings = dict.fromkeys((text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text)))
    pattern = "|".join(
        r"\s+".join(
            "".join(_HOMOGLYPH_PATTERNS.get(letter) or re.escape(letter) for letter in word)
            for word in spelling.split()
        )
        for spelling in spellings
    )
    return (match.span() for match in re.finditer(pattern, context, re.IGNORECASE))
