"""Classifying errors, and scoring groups of questions separately."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from enum import StrEnum
from typing import NamedTuple

from reader.data.schema import Example, Span
from reader.evaluation.metrics import ExampleScore, compute_f1, normalize_answer
from reader.evaluation.significance import Estimate, estimate_scores

_QUESTION_WORDS = ("what", "which", "who", "when", "where", "why", "how many", "how")
_QUESTION_WORD_ALIASES = {"whom": "who", "whose": "who", "how much": "how many"}
_QUESTION_WORD_PATTERN = re.compile(rf"\b(?:{'|'.join([*_QUESTION_WORD_ALIASES, *_QUESTION_WORDS])})\b")
# Inclusive upper bounds of the length buckets, in words.
_ANSWER_LENGTH_BOUNDS = (1, 2, 4, 8)
_PASSAGE_LENGTH_BOUNDS = (100, 200, 400, 800)


class ErrorKind(StrEnum):
    """The kinds of incorrect prediction. The values are keys of the JSON output."""

    NO_OVERLAP = "no overlap"
    TOO_LONG = "too long"
    TOO_SHORT = "too short"
    PARTIAL_OVERLAP = "partial overlap"
    ABSTAINED = "abstained"
    ANSWERED_UNANSWERABLE = "answered the unanswerable"
    MISSING = "no prediction"


class Group(NamedTuple):
    """One row of a breakdown."""

    sort_key: int
    name: str


def classify_error(score: ExampleScore) -> ErrorKind | None:
    """Return the kind of error relative to the closest gold answer, or None for an exact match."""
    prediction = score.prediction
    if score.exact_match:
        return None
    if prediction is None:
        return ErrorKind.MISSING
    if score.example.impossible:
        return ErrorKind.ANSWERED_UNANSWERABLE
    if not prediction.strip():
        return ErrorKind.ABSTAINED
    if not score.f1:
        return ErrorKind.NO_OVERLAP
    closest_gold = max(score.example.answers, key=lambda gold: compute_f1(prediction, [gold]))
    predicted, gold = (f" {' '.join(normalize_answer(text))} " for text in (prediction, closest_gold))
    if gold in predicted:
        return ErrorKind.TOO_LONG
    return ErrorKind.TOO_SHORT if predicted in gold else ErrorKind.PARTIAL_OVERLAP


def find_prediction_span(text: str, example: Example) -> Span | None:
    """Return the occurrence of `text` nearest to the gold span, for a prediction without offsets.

    Case and whitespace may differ, as in the output of an uncased model. Whole words take priority.
    """
    if not (pattern := r"\s+".join(map(re.escape, text.split()))):
        return None
    gold_start = example.spans[0][0] if example.spans else 0
    for candidate in (rf"(?<!\w){pattern}(?!\w)", pattern):
        if spans := [match.span() for match in re.finditer(candidate, example.context, re.IGNORECASE)]:
            return min(spans, key=lambda span: abs(span[0] - gold_start))
    return None


def assign_groups(example: Example) -> dict[str, Group]:
    """Return the group of `example` in each breakdown. The keys, after "by_", are keys of the JSON output."""
    return {
        "dataset": Group(0, example.dataset or "unnamed"),
        "question_word": _classify_question_word(example.question),
        "answer_length": (
            Group(-1, "no answer")
            if example.impossible
            else _classify_length(example.answers[0], _ANSWER_LENGTH_BOUNDS)
        ),
        "passage_length": _classify_length(example.context, _PASSAGE_LENGTH_BOUNDS),
    }


def compute_breakdowns(scores: Sequence[ExampleScore]) -> dict[str, dict[str, Estimate]]:
    """Return the scores of each group, by breakdown and group name."""
    members: dict[str, dict[Group, list[ExampleScore]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        for breakdown, group in assign_groups(score.example).items():
            members[breakdown][group].append(score)
    return {
        breakdown: {group.name: estimate_scores(groups[group]) for group in sorted(groups)}
        for breakdown, groups in members.items()
    }


def _classify_question_word(question: str) -> Group:
    match = _QUESTION_WORD_PATTERN.search(question.lower())
    if not match:
        return Group(len(_QUESTION_WORDS), "other")
    word = _QUESTION_WORD_ALIASES.get(match[0], match[0])
    return Group(_QUESTION_WORDS.index(word), word)


def _classify_length(text: str, bounds: tuple[int, ...]) -> Group:
    # `maxsplit` keeps the cost per question constant on a long passage.
    index = bisect_left(bounds, len(text.split(maxsplit=bounds[-1])))
    if index == len(bounds):
        return Group(index, f"over {bounds[-1]} words")
    low, high = bounds[index - 1] + 1 if index else 1, bounds[index]
    if low == high:
        return Group(index, "1 word" if high == 1 else f"{high} words")
    return Group(index, f"{low}-{high} words")
