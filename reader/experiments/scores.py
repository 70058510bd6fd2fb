"""Per-question scores without their texts, and their statistics over seeds."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Self

import numpy as np

from reader.data.schema import Example
from reader.evaluation.metrics import ExampleScore
from reader.evaluation.significance import (
    SIGNIFICANCE_LEVEL,
    Difference,
    Estimate,
    compare_scores,
    estimate_scores,
)

EXACT_MATCH, F1 = 0, 1
_DRAW_COUNT = 50_000


@dataclass(frozen=True, eq=False)
class QuestionScores:
    """One model's scores on one set of questions."""

    values: np.ndarray
    """Exact match and F1, from 0 to 1: [questions, 2]."""
    passage_indices: np.ndarray
    """[questions]"""
    questions_digest: str
    """Two sets of scores can be paired only if they have the same digest."""

    @classmethod
    def pack_scores(cls, scores: Sequence[ExampleScore]) -> Self:
        examples = [score.example for score in scores]
        index_by_context: dict[str, int] = {}
        indices = [index_by_context.setdefault(item.context, len(index_by_context)) for item in examples]
        content = json.dumps([(item.question, item.context, item.answers) for item in examples])
        values = np.array([(score.exact_match, score.f1) for score in scores], dtype=np.float32)
        return cls(values.astype(float), np.array(indices), hashlib.sha256(content.encode()).hexdigest()[:16])

    @property
    def means(self) -> list[float]:
        """Exact match and F1 in percent."""
        return list((100 * self.values.mean(axis=0)).tolist())


@dataclass(frozen=True)
class RowScores:
    """One row's scores on one set of questions, for each seed."""

    seeds: Sequence[QuestionScores]

    @cached_property
    def estimate(self) -> Estimate:
        """The mean over seeds. Its intervals cover only the sampling of passages."""
        return estimate_scores(self._list_mean_scores())

    @property
    def seed_means(self) -> np.ndarray:
        """Exact match and F1 in percent: [seeds, 2]."""
        return np.array([scores.means for scores in self.seeds])

    def compare_f1(self, control: RowScores) -> Difference | None:
        """Return this row's F1 minus that of `control`, or None if their questions differ.

        The error is a sum of Student t variables, as in the Behrens-Fisher test, for the sampling of
        passages and for the seeds. Resampling two or three seeds would underestimate their variance.
        With one seed in each row it cannot be estimated, and the result covers the passages only.
        """
        if self.seeds[0].questions_digest != control.seeds[0].questions_digest:
            return None
        if len(self.seeds) == len(control.seeds) == 1:
            return compare_scores(self._list_mean_scores(), control._list_mean_scores())[F1]
        differences = 100 * (self._mean_values - control._mean_values)[:, F1]
        points = float(differences.mean())
        residuals = np.bincount(self.seeds[0].passage_indices, differences - points)
        if not (passage_df := len(residuals) - 1):
            return Difference(points, None, 1.0, False)
        passage_error = np.sqrt((residuals**2).sum() * len(residuals) / passage_df) / len(differences)
        seed_errors = _sample_seed_errors(self.seed_means[:, F1], control.seed_means[:, F1])
        errors = np.abs(passage_error * _sample_t(passage_df, 0) + seed_errors)
        margin = float(np.quantile(errors, 1 - SIGNIFICANCE_LEVEL))
        p_value = (int((errors >= abs(points)).sum()) + 1) / (_DRAW_COUNT + 1)
        return Difference(points, (points - margin, points + margin), p_value, p_value < SIGNIFICANCE_LEVEL)

    @property
    def _mean_values(self) -> np.ndarray:
        return np.mean([scores.values for scores in self.seeds], axis=0)

    def _list_mean_scores(self) -> list[ExampleScore]:
        """The bootstrap reads only which questions share a context."""
        indices = self.seeds[0].passage_indices.tolist()
        examples = {index: Example("", "", str(index)) for index in set(indices)}
        pairs = zip(indices, self._mean_values.tolist(), strict=True)
        return [ExampleScore(examples[index], None, *values) for index, values in pairs]


def _sample_seed_errors(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Draw the error that the seeds add to the difference of two means: [seeds], [seeds] -> [draws].

    Pooling the variances gains power, and tolerates unequal ones only if the seed counts are equal.
    A row with one seed has no variance of its own, and takes the other row's.
    """
    counts = len(first), len(second)
    if counts[0] == counts[1] or 1 in counts:
        degrees_of_freedom = sum(counts) - 2
        variance = (counts[0] * first.var() + counts[1] * second.var()) / degrees_of_freedom
        return np.sqrt(variance * (1 / counts[0] + 1 / counts[1])) * _sample_t(degrees_of_freedom, 1)
    first_errors, second_errors = (
        means.std(ddof=1) / np.sqrt(len(means)) * _sample_t(len(means) - 1, seed)
        for seed, means in enumerate((first, second), 1)
    )
    return first_errors + second_errors


@cache
def _sample_t(degrees_of_freedom: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).standard_t(degrees_of_freedom, _DRAW_COUNT)
