"""Quality filters for the result of a round-trip translation."""

import re
import unicodedata
from collections import Counter
from itertools import pairwise

from augmentation.protected_words import NEGATIONS, QUESTION_WORDS
from augmentation.questions import extract_words

MIN_LENGTH_RATIO, MAX_LENGTH_RATIO = 0.6, 2.0
"""Limits on the result's length, relative to the source's."""
LENGTH_TOLERANCE = 12
"""Characters by which even the shortest sentence may grow or shrink."""
MAX_PIVOT_WORD_FRACTION = 0.3
"""Fraction of words that may come from the pivot text and not the source. Cognates account for a few."""
MIN_RETAINED_FRACTION = 0.5
"""Fraction of the source's longer words, rounded down, whose stems the result must contain."""
STEM_LENGTH = 4
_ARTICLES = frozenset({"a", "an", "the"})
_CAPITALIZED_AFTER_WORD = re.compile(r"(?<=[\w,;] )[A-Z]\w+")  # A sentence's first word need not be a name.


def get_rejection_reason(source: str, pivot_text: str | None, result: str | None) -> str | None:
    """Return why `result` cannot replace `source`, or None. A text of None is an unterminated translation."""
    if pivot_text is None or result is None:
        return "loops"
    words, source_words = extract_words(result), extract_words(source)
    if not words:
        return "empty"
    if (
        _count_top_bigram(words) > _count_top_bigram(source_words) + 1
        or len(result) > MAX_LENGTH_RATIO * len(source) + LENGTH_TOLERANCE
    ):
        return "loops"
    pivot_words = set(extract_words(pivot_text)).difference(source_words)
    if sum(word in pivot_words for word in words) > MAX_PIVOT_WORD_FRACTION * len(words) or (
        _extract_scripts(result) - _extract_scripts(source)
    ):
        return "still in the pivot language"
    if len(result) < min(MIN_LENGTH_RATIO * len(source), len(source) - LENGTH_TOLERANCE):
        return "cut short"
    return _detect_meaning_change(source, result)


def is_same_answer(answer: str, aligned: str) -> bool:
    """Return whether `aligned` starts and ends with the stems that `answer` does, articles aside.

    A label teaches its two boundaries, so only the words between them may be reworded.
    """
    return _extract_boundary_stems(aligned) == _extract_boundary_stems(answer)


def _detect_meaning_change(source: str, result: str) -> str | None:
    if _extract_numbers(result) != _extract_numbers(source):
        return "changed a number"
    if source.endswith("?") and not (
        result.endswith("?") and _extract_question_words(result) == _extract_question_words(source)
    ):
        return "asks something else"
    stems = _extract_stems(source)
    if len(stems & _extract_stems(result)) < int(MIN_RETAINED_FRACTION * len(stems)):
        return "drifted"
    if _is_negated(result) != _is_negated(source):
        return "changed a negation"
    names = extract_words(" ".join(_CAPITALIZED_AFTER_WORD.findall(source)))
    if not set(names) <= set(extract_words(result)):
        return "lost a name"
    return None


def _is_negated(text: str) -> bool:
    return any(map(NEGATIONS.fullmatch, extract_words(re.sub("n['’]t", " not", text))))


def _extract_boundary_stems(answer: str) -> list[str]:
    stems = [word.removesuffix("s")[:STEM_LENGTH] for word in extract_words(answer) if word not in _ARTICLES]
    return stems[:1] + stems[-1:]


def _extract_question_words(question: str) -> set[str]:
    words = filter(QUESTION_WORDS.fullmatch, extract_words(question))
    return {{"which": "what", "whom": "who"}.get(word, word) for word in words}


def _extract_stems(text: str) -> set[str]:
    """Return the prefixes of the longer words, which approximate the content words."""
    return {word[:STEM_LENGTH] for word in extract_words(text) if len(word) >= STEM_LENGTH}


def _count_top_bigram(words: list[str]) -> int:
    """Return the frequency of the most common word bigram."""
    return max(Counter(pairwise(words)).values(), default=1)


def _extract_scripts(text: str) -> set[str]:
    """Return the non-Latin scripts of `text`, as the first word of each letter's Unicode name."""
    letters = (letter for letter in set(text) if letter.isalpha() and not letter.isascii())
    return {unicodedata.name(letter, "").partition(" ")[0] for letter in letters} - {"LATIN"}


def _extract_numbers(text: str) -> set[str]:
    return set(re.findall(r"\d+", re.sub(r"(?<=\d)[,. ](?=\d{3}\b)", "", text)))
