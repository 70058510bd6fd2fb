"""Bootstrap confidence intervals and a paired permutation test.

The scores of questions on one passage are correlated, so the unit of resampling is the passage.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reader.evaluation.metrics import ExampleScore, average_scores

RESAMPLE_COUNT = 1000
SIGNIFICANCE_LEVEL = 0.05

type Interval = tuple[float, float]


@dataclass(frozen=True, slots=True)
class Estimate:
    """Scores in percent with their 95% confidence intervals, which are None for a single passage."""

    exact_match: float
    f1: float
    exact_match_interval: Interval | None
    f1_interval: Interval | None
    question_count: int


@dataclass(frozen=True, slots=True)
class Difference:
    """One system's score minus another's on the same questions, in percentage points."""

    points: float
    interval: Interval | None
    p_value: float
    """Two-sided, under the null hypothesis that the systems are exchangeable."""
    significant: bool


def estimate_scores(scores: Sequence[ExampleScore]) -> Estimate:
    means = average_scores(scores)
    exact_match_interval, f1_interval = _compute_intervals(*_sum_by_passage(scores))
    return Estimate(means.exact_match, means.f1, exact_match_interval, f1_interval, means.question_count)


def compare_scores(
    scores: Sequence[ExampleScore], other_scores: Sequence[ExampleScore]
) -> tuple[Difference, Difference]:
    """Return `scores` minus `other_scores` in exact match and F1. Both list the same examples in order."""
    totals, question_counts = _sum_by_passage(scores)
    differences = totals - _sum_by_passage(other_scores)[0]
    means = (differences.sum(axis=0) / question_counts.sum()).tolist()
    intervals, p_values = _compute_intervals(differences, question_counts), _compute_p_values(differences)
    exact_match, f1 = (
        Difference(mean, interval, p_value, p_value < SIGNIFICANCE_LEVEL)
        for mean, interval, p_value in zip(means, intervals, p_values, strict=True)
    )
    return exact_match, f1


def _sum_by_passage(scores: Sequence[ExampleScore]) -> tuple[np.ndarray, np.ndarray]:
    """Return the sums of exact match and F1 in percent [passages, 2], and the question counts [passages]."""
    index_by_context: dict[str, int] = {}
    indices = [index_by_context.setdefault(score.example.context, len(index_by_context)) for score in scores]
    exact_matches = np.bincount(indices, [score.exact_match for score in scores])
    f1s = np.bincount(indices, [score.f1 for score in scores])
    return 100 * np.column_stack([exact_matches, f1s]), np.bincount(indices)


def _compute_intervals(totals: np.ndarray, question_counts: np.ndarray) -> list[Interval | None]:
    passage_count = len(question_counts)
    if passage_count < 2:
        return [None, None]
    generator = np.random.default_rng(0)
    columns = np.vstack([totals.T, question_counts])
    # One resample at a time, so that memory does not grow with resamples times passages.
    samples = (generator.integers(passage_count, size=passage_count) for _ in range(RESAMPLE_COUNT))
    sums = np.array([columns @ np.bincount(sample, minlength=passage_count) for sample in samples])
    tail = SIGNIFICANCE_LEVEL / 2
    lows, highs = np.quantile(sums[:, :2] / sums[:, 2:], [tail, 1 - tail], axis=0)
    return list(zip(lows.tolist(), highs.tolist(), strict=True))


def _compute_p_values(differences: np.ndarray) -> list[float]:
    """Run a sign-flip permutation test, which unlike the bootstrap is valid for a few passages."""
    generator = np.random.default_rng(0)
    observed = np.abs(differences.sum(axis=0)) - 1e-6  # Count ties despite rounding errors.
    extreme_counts = np.zeros(2)
    for _ in range(RESAMPLE_COUNT):
        extreme_counts += np.abs(generator.choice([-1.0, 1.0], len(differences)) @ differences) >= observed
    return ((extreme_counts + 1) / (RESAMPLE_COUNT + 1)).tolist()
