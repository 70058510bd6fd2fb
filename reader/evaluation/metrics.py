"""Exact match and F1, as SQuAD defines them (https://arxiv.org/abs/1606.05250, section 6.1)."""

import re
import string
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Decimal
from itertools import accumulate, count

from reader.data.schema import Example

_PUNCTUATION_TABLE = str.maketrans("", "", string.punctuation)
_ARTICLES = re.compile(r"\b(?:a|an|the)\b")


@dataclass(frozen=True, slots=True)
class Scores:
    """Means over questions, in percent."""

    exact_match: float
    f1: float
    question_count: int


@dataclass(frozen=True, slots=True)
class ExampleScore:
    """One labelled question with its prediction, scored from 0 to 1."""

    example: Example
    prediction: str | None
    """None if the id is missing from the predictions; an abstention is the empty string."""
    exact_match: float
    f1: float


def normalize_answer(text: str) -> list[str]:
    """Return the lower-case tokens of `text`, without ASCII punctuation and English articles."""
    return _ARTICLES.sub(" ", text.lower().translate(_PUNCTUATION_TABLE)).split()


def compute_exact_match(prediction: str, golds: Sequence[str]) -> float:
    """Return 1 if `prediction` equals one of `golds` after normalization. Empty `golds` mean no answer."""
    return float(normalize_answer(prediction) in _normalize_golds(golds))


def compute_f1(prediction: str, golds: Sequence[str]) -> float:
    """Return the highest token F1 of `prediction` over `golds`. Empty `golds` mean no answer."""
    predicted = normalize_answer(prediction)
    return max(_compute_token_f1(predicted, gold) for gold in _normalize_golds(golds))


def score_examples(examples: Iterable[Example], predictions: Mapping[str, str]) -> list[ExampleScore]:
    """Score each labelled example. An id that is missing from `predictions` scores 0."""
    return [_score_example(example, predictions.get(example.id)) for example in examples if example.labelled]


def average_scores(scores: Sequence[ExampleScore]) -> Scores:
    if not scores:
        return Scores(0.0, 0.0, 0)
    return Scores(
        exact_match=100 * sum(score.exact_match for score in scores) / len(scores),
        f1=100 * sum(score.f1 for score in scores) / len(scores),
        question_count=len(scores),
    )


def compute_scores(examples: Iterable[Example], predictions: Mapping[str, str]) -> Scores:
    """Return the means over the labelled examples. An id that is missing from `predictions` scores 0."""
    return average_scores(score_examples(examples, predictions))


def apply_min_score(
    predictions: Mapping[str, str], confidences: Mapping[str, float], min_score: float
) -> dict[str, str]:
    """Return `predictions` with the empty answer wherever the confidence is below `min_score`."""
    return {key: text if confidences[key] >= min_score else "" for key, text in predictions.items()}


def find_best_threshold(scores: Sequence[ExampleScore], confidences: Mapping[str, float]) -> float:
    """Return the `min_score` that maximizes F1, given the `scores` of predictions made without one.

    Of equal maxima, the one that answers the fewest questions wins. The result has as few digits as
    select the same predictions, so that it can be printed and passed back without changing the F1.
    """
    # The gain of answering over abstaining. No `min_score` exceeds 1, so a confidence of 1 always answers.
    gain_by_confidence = defaultdict(float, {1.0: 0.0})
    for score in scores:
        confidence = float(confidences[score.example.id])
        gain_by_confidence[confidence] += score.f1 - score_abstention(score.example)
    thresholds = sorted(gain_by_confidence, reverse=True)
    gains = list(accumulate(gain_by_confidence[threshold] for threshold in thresholds))
    index = gains.index(max(gains))
    if index == len(thresholds) - 1:
        return 0.0
    return _find_shortest_decimal(thresholds[index + 1], thresholds[index])


def score_abstention(example: Example) -> float:
    """Return the F1 of the empty prediction for a labelled `example`."""
    return _score_example(example, "").f1


def _find_shortest_decimal(low: float, high: float) -> float:
    """Return a number with the fewest decimal places such that `low` < number <= `high`."""
    rounded = (float(Decimal(str(high)).quantize(Decimal(10) ** -digits, ROUND_FLOOR)) for digits in count())
    return next(number for number in rounded if number > low)


def _score_example(example: Example, prediction: str | None) -> ExampleScore:
    if prediction is None:
        return ExampleScore(example, None, 0.0, 0.0)
    golds = () if example.impossible else example.answers
    return ExampleScore(
        example, prediction, compute_exact_match(prediction, golds), compute_f1(prediction, golds)
    )


def _normalize_golds(golds: Sequence[str]) -> list[list[str]]:
    # As in SQuAD 2.0, a gold such as "." must not make an abstention correct when another gold has tokens.
    return [tokens for tokens in map(normalize_answer, golds) if tokens] or [[]]


def _compute_token_f1(predicted: list[str], gold: list[str]) -> float:
    if not predicted or not gold:
        return float(predicted == gold)
    overlap_count = (Counter(predicted) & Counter(gold)).total()
    return 2 * overlap_count / (len(predicted) + len(gold))
