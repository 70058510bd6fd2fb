"""Locates an answer in a paraphrased sentence, by Jaccard similarity over character bigrams."""

import re
from collections.abc import Iterator

from augmentation.segmentation import Span

MIN_SIMILARITY = 0.45
# "3.5", "1,000" and a word with combining accents are one token; any other punctuation mark is its own.
TOKEN = re.compile(r"(?:[\w\u0300-\u036f\u00ad]|(?<=\d)[.,](?=\d))+|\S")


def extract_bigrams(text: str) -> set[str]:
    """Return the case-folded character bigrams of `text`, or its only character."""
    text = text.casefold()
    return {text[index : index + 2] for index in range(max(1, len(text) - 1))}


def compute_jaccard_similarity(first: set[str], second: set[str]) -> float:
    return len(first & second) / len(first | second)


def align_answer(answer: str, sentence: str, expected_position: float = 0.0) -> Span | None:
    """Return the span of whole tokens most similar to `answer`, or None below `MIN_SIMILARITY`.

    Ties go to the span nearest to `expected_position`, a fraction of the sentence's length.
    """

    def get_sort_key(scored: tuple[float, Span]) -> tuple[float, ...]:
        similarity, (start, end) = scored
        distance = abs(start / len(sentence) - expected_position)
        return similarity, sentence[start:end] == answer, -abs(end - start - len(answer)), -distance

    best = max(_iterate_similar_spans(extract_bigrams(answer), sentence), key=get_sort_key, default=None)
    return best[1] if best else None


def _iterate_similar_spans(answer_bigrams: set[str], sentence: str) -> Iterator[tuple[float, Span]]:
    tokens = [token.span() for token in TOKEN.finditer(sentence)]
    for index, (start, _) in enumerate(tokens):
        for _, end in tokens[index:]:
            span_bigrams = extract_bigrams(sentence[start:end])
            if len(span_bigrams) * MIN_SIMILARITY > len(answer_bigrams):
                break  # A longer span only gains bigrams, and this one already has too many.
            if (similarity := compute_jaccard_similarity(answer_bigrams, span_bigrams)) >= MIN_SIMILARITY:
                yield similarity, (start, end)
