"""Rule-based sentence boundaries. Each decision reads a bounded range of the text."""

import re
from collections.abc import Iterator
from itertools import chain, pairwise

MAX_SENTENCE_MARGIN = 500
"""How many characters a sentence may extend on each side of a span."""

_MIN_WRAP_WIDTH = 40
_CLOSING_MARKS = "\"'”’»)\\]*_」』）"
_CANDIDATE = re.compile(rf"[.!?…。！？।؟\n](?:(?<!\n)[{_CLOSING_MARKS}]{{0,4}}(?:\[\d{{1,3}}\]){{0,4}})?")
_NEXT_CHARACTER = re.compile(r"\s{1,80}(\S?)")
_BLANK_LINE_OR_BLOCK = re.compile(r"[^\S\n]{0,80}(?:\n|#{1,6} |[-*+•] |\d{1,3}[.)] |\||```|~~~|[-=]{3})")
_WHOLE_LINE_BLOCK = re.compile(r" {0,3}(?:#{1,6} |\||```|~~~|[-=]{3})")
_LIST_NUMBER = re.compile(r"(?:\A|\n)[ \t#]*\d{1,3}\Z")
_INITIALS = re.compile(r"(?:[^\W\d]{1,2}\.)*[^\W\d]")
_SPACE = re.compile(r"\s")
_ABBREVIATION = re.compile(
    r"Mrs?|Ms|Dr|Prof|Rev|Hon|Gen|Col|Maj|Capt|Lt|Sgt|Sen|Rep|Gov|Pres|St|Mt|Ft|Jr|Sr|vs|cf|viz|approx"
)
_ABBREVIATION_BEFORE_NUMBER = re.compile(
    r"nos?|figs?|vol|pp|ca|al|art|sec|ch|eq|est|jan|feb|mar|apr|jun|jul|aug|sept?|oct|nov|dec", re.IGNORECASE
)
# These show that "U.S." or "plan B." did end its sentence. "A." and "I." are initials themselves.
_SENTENCE_INITIAL_WORD = re.compile(
    r"\s{1,80}(?:The|This|That|These|There|It|He|She|They|We|In|But|However|An?)[ ,]"
)


def split_sentences(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each sentence, without its surrounding whitespace."""
    for start, end in pairwise(chain([0], _find_sentence_ends(text, 0, len(text)), [len(text)])):
        if sentence := text[start:end].lstrip():
            yield end - len(sentence), end - len(sentence) + len(sentence.rstrip())


def find_enclosing_sentences(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span of the sentences that contain `text[start:end]`.

    It is truncated at a word boundary if it extends more than `MAX_SENTENCE_MARGIN` on either side.
    """
    low, high = max(0, start - MAX_SENTENCE_MARGIN), min(len(text), end + MAX_SENTENCE_MARGIN)

    first = find_last_sentence_end(text, low, start)
    if first is None:
        space = _SPACE.search(text, low, start) if low else None
        first = space.start() if space else low

    # A span may end with its sentence's terminal punctuation, or with a quotation mark after that.
    last = next(
        (offset for offset in _find_sentence_ends(text, max(start, end - 8), high) if offset >= end),
        None,
    )
    if last is None:
        last = high if high == len(text) else find_last_word_end(text, end, high) or high

    return start - len(text[first:start].lstrip()), end + len(text[end:last].rstrip())


def partition_sentence(text: str, start: int, end: int) -> tuple[str, str, str]:
    """Return the enclosing sentence in three parts: before the span, the span, and after it."""
    first, last = find_enclosing_sentences(text, start, end)
    return text[first:start], text[start:end], text[end:last]


def find_last_sentence_end(text: str, low: int, high: int) -> int | None:
    """Return the last offset from `low` to `high` at which a sentence ends."""
    for candidate in reversed(list(_CANDIDATE.finditer(text, low, high))):
        if _is_sentence_end(text, candidate):
            return candidate.end()
    return None


def find_last_word_end(text: str, low: int, high: int) -> int | None:
    """Return the offset of the last whitespace character in `text[low:high]`."""
    return next((index for index in range(high - 1, low - 1, -1) if text[index].isspace()), None)


def is_sentence_final_line(text: str, newline: int) -> bool:
    """Return whether the line that ends at offset `newline` ends with terminal punctuation."""
    return any(
        not text[offset:newline].strip()
        for offset in _find_sentence_ends(text, max(0, newline - 12), newline)
    )


def _find_sentence_ends(text: str, low: int, high: int) -> Iterator[int]:
    return (match.end() for match in _CANDIDATE.finditer(text, low, high) if _is_sentence_end(text, match))


def _is_sentence_end(text: str, candidate: re.Match[str]) -> bool:
    mark, position = candidate[0][0], candidate.start()
    if mark == "\n":
        return is_structural_line_break(text, position)
    if mark in "。！？।؟":
        return True
    following = _NEXT_CHARACTER.match(text, candidate.end())
    if not following or following[1].islower():
        return False
    return mark != "." or not _is_abbreviation(text, position, following[1])


def _is_abbreviation(text: str, dot: int, next_character: str) -> bool:
    before = text[max(0, dot - 16) : dot]
    if not before or before[-1].isspace():
        return False
    word = before.split()[-1].lstrip("\"'“‘([*_")
    if word.isdigit():
        return bool(_LIST_NUMBER.search(before))
    if _INITIALS.fullmatch(word):
        return not _SENTENCE_INITIAL_WORD.match(text, dot + 1)
    if _ABBREVIATION_BEFORE_NUMBER.fullmatch(word):
        return next_character.isdigit() or next_character == "("
    return bool(_ABBREVIATION.fullmatch(word))


def is_structural_line_break(text: str, newline: int) -> bool:
    """Distinguish the end of a paragraph, heading, list item or table row from a hard-wrapped line."""
    if _BLANK_LINE_OR_BLOCK.match(text, newline + 1):
        return True
    line = text[max(0, newline - MAX_SENTENCE_MARGIN) : newline].rpartition("\n")[2]
    if not line.strip() or _WHOLE_LINE_BLOCK.match(line):
        return True
    return len(line) < _MIN_WRAP_WIDTH and text[newline + 1 : newline + 2].isupper()
