"""How `min_score` trades coverage for precision."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reader.data.schema import Example
from reader.evaluation.metrics import find_best_threshold, score_abstention, score_examples
from reader.inference.answers import Answer

_CURVE_STEP_COUNT = 100


@dataclass(frozen=True, slots=True)
class OperatingPoint:
    """The outcome of one `min_score`. Scores and coverage are in percent."""

    min_score: float
    answered_count: int
    coverage: float
    precision: float | None
    """The mean F1 of the answered questions, which a calibrated score estimates. None if there are none."""
    f1: float
    """Over all questions, including the abstentions."""


@dataclass(frozen=True, slots=True)
class ThresholdAnalysis:
    """A model's operating points."""

    curve: list[OperatingPoint]
    """For `min_score` from 0 to 1, in steps of 0.01."""
    at_half: OperatingPoint
    best: OperatingPoint


def analyze_thresholds(examples: Sequence[Example], answers: dict[str, Answer]) -> ThresholdAnalysis:
    """Score the labelled `examples` at each threshold. `answers` were predicted with `min_score` 0."""
    scores = score_examples(examples, {key: answer.text for key, answer in answers.items()})
    confidence_by_id = {key: answer.score for key, answer in answers.items()}
    confidences = np.array([confidence_by_id[score.example.id] for score in scores], dtype=float)
    has_text = np.array([bool(score.prediction) for score in scores])
    answer_f1s = 100 * np.array([score.f1 for score in scores])
    abstention_f1s = 100 * np.array([score_abstention(score.example) for score in scores])

    def compute_point(min_score: float) -> OperatingPoint:
        is_answered = has_text & (confidences >= min_score)
        return OperatingPoint(
            min_score=min_score,
            answered_count=int(is_answered.sum()),
            coverage=100 * float(is_answered.mean()),
            precision=float(answer_f1s[is_answered].mean()) if is_answered.any() else None,
            f1=float(np.where(is_answered, answer_f1s, abstention_f1s).mean()),
        )

    return ThresholdAnalysis(
        curve=[compute_point(step / _CURVE_STEP_COUNT) for step in range(_CURVE_STEP_COUNT + 1)],
        at_half=compute_point(0.5),
        best=compute_point(find_best_threshold(scores, confidence_by_id)),
    )
