"""Calibrating a model and scoring it on the dev set, between epochs."""

from collections.abc import Sequence
from copy import replace
from typing import NamedTuple

import numpy as np

from reader.data.schema import Example
from reader.evaluation.metrics import (
    apply_min_score,
    average_scores,
    find_best_threshold,
    score_examples,
)
from reader.inference.predictor import Predictor
from reader.inference.schema import PredictionRequest
from reader.models.config import ModelConfig
from reader.training.fitting import fit_first_stage_calibration, fit_rescorer

_ONE_SIDED_Z_95 = 1.645


class DevResult(NamedTuple):
    """One evaluation of the dev set."""

    metrics: dict[str, float]
    predictions: dict[str, str]
    """The best span of each id, as `reader evaluate` saves it by default."""
    f1_by_question: list[float]
    """At the best threshold, if the dev set has unanswerable questions."""


class Validator:
    """Holds the held-out examples with their windows, which every epoch reuses."""

    def __init__(self, predictor: Predictor, calibration: Sequence[Example], dev: Sequence[Example]) -> None:
        self._predictor, self._calibration, self._dev = predictor, calibration, dev
        self.calibration_requests = create_requests(predictor, calibration)
        self.dev_requests = create_requests(predictor, dev)

    def calibrate_model(self, initial: ModelConfig | None) -> None:
        """Fit the scores on held-out training examples. A cascade's weights are shrunk towards `initial`."""
        examples, model = self._calibration, self._predictor.model
        if examples and initial:
            model.config = replace(model.config, calibration=initial.calibration, rescorer=initial.rescorer)
            model.config = fit_rescorer(model, examples, cache=self._predictor.cache)
        elif examples:
            model.config = replace(
                model.config, calibration=fit_first_stage_calibration(self._predictor, examples)
            )

    def evaluate_dev_set(self) -> DevResult:
        answers = self._predictor.predict_answers(
            self.dev_requests, (example.context for example in self._dev)
        )
        answer_by_id = {example.id: answer for example, answer in zip(self._dev, answers, strict=True)}
        predictions = {key: answer.text for key, answer in answer_by_id.items()}
        scores = score_examples(self._dev, predictions)
        mean = average_scores(scores)
        metrics = {"exact_match": mean.exact_match, "f1": mean.f1}
        if any(example.impossible for example in self._dev):
            confidences = {key: answer.score for key, answer in answer_by_id.items()}
            threshold = find_best_threshold(scores, confidences)
            scores = score_examples(self._dev, apply_min_score(predictions, confidences, threshold))
            metrics |= {"best_threshold": threshold, "best_threshold_f1": average_scores(scores).f1}
        return DevResult(metrics, predictions, [score.f1 for score in scores])


def create_requests(predictor: Predictor, examples: Sequence[Example]) -> list[PredictionRequest]:
    return predictor.create_requests(
        [item.question for item in examples], [item.context for item in examples]
    )


def is_significantly_worse(f1_by_question: Sequence[float], baseline: Sequence[float]) -> bool:
    """Apply a one-sided paired z-test. A test over passages could never reject on a dev set of five."""
    differences = np.subtract(f1_by_question, baseline)
    return bool(differences.mean() < -_ONE_SIDED_Z_95 * differences.std() / np.sqrt(len(differences)))
