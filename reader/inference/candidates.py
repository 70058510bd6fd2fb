"""One network's spans for one question, and their log-odds."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from reader.inference.boundaries import complete_number
from reader.inference.calibration import (
    MIN_LOGIT,
    apply_calibration,
    compute_features,
    compute_log_odds,
    compute_probability,
)
from reader.inference.schema import PredictionRequest, ScoredSpan


@dataclass(frozen=True)
class Candidates:
    """The spans predicted for one question: K from each of its W windows, best first."""

    request: PredictionRequest
    token_logits: list[np.ndarray]
    """For each window, its start and end logits, [2, tokens]. Cleared once the excerpts are selected."""
    offsets: np.ndarray
    """[W, K, 2] characters"""
    logits: np.ndarray
    """[W, K]: the start logit plus the end logit; minus infinity where a window has fewer spans"""
    null_logits: np.ndarray
    """[W]: the same for position 0, which stands for "no answer\""""
    log_partitions: np.ndarray
    """[W]: the log-sum-exp of a window's start logits, plus that of its end logits"""

    @property
    def priors(self) -> np.ndarray:
        """[W]"""
        priors = self.request.priors
        return np.zeros(len(self.logits)) if priors is None else np.asarray(priors, dtype=np.float64)

    def compute_features(self, logits: np.ndarray) -> np.ndarray:
        """Map span `logits` [W, spans] to [W, spans, 3]: log-odds, margin over "no answer", and a constant.

        Odds within a window say little about which window has the answer, so they are lowered by the gap
        between the window's best margin and the best of all.
        """
        features = compute_features(logits, self.null_logits[:, None], self.log_partitions[:, None])
        best_margins = self.logits[:, :1].clip(min=MIN_LOGIT) - self.null_logits[:, None]
        features[..., 0] -= best_margins.max(initial=-np.inf) - best_margins
        return np.concatenate([features, np.ones_like(features[..., :1])], -1)

    def compute_log_odds(self, logits: np.ndarray, calibration: Sequence[float] | None) -> np.ndarray:
        """Map span `logits` [W, spans] to the log-odds that each is correct.

        Without `calibration`, all windows share the softmax denominator of the one with the best span, so
        that further windows do not dilute its probability.
        """
        if calibration is None:
            return compute_log_odds(logits, self.log_partitions[self.logits[:, 0].argmax()])
        return apply_calibration(self.compute_features(logits), calibration)

    def rank_spans(self, calibration: Sequence[float] | None, shift: float = 0.0) -> Iterator[ScoredSpan]:
        """Yield the spans, best first, with `shift` added to the log-odds of their scores."""
        if not self.logits.size:
            return
        log_odds = self.compute_log_odds(self.logits, calibration)
        totals = log_odds + self.priors[:, None] + shift
        for index in np.argsort(-totals, axis=None, kind="stable"):
            position = window_index, _ = divmod(int(index), totals.shape[1])
            if np.isfinite(self.logits[position]):
                start, end = self.adjust_span(window_index, *self.offsets[position].tolist())
                score = compute_probability(totals[position])
                yield ScoredSpan(window_index, start, end, score, float(log_odds[position]))

    def adjust_span(self, window_index: int, start: int, end: int) -> tuple[int, int]:
        """Return the span with its number's symbols, clipped to its answer range."""
        text = self.request.windows[window_index].text
        ranges = self.request.get_layout(window_index).get_answer_ranges(text)
        low, high = ranges[bisect_right(ranges, start, key=lambda bounds: bounds[1])]
        start, end = complete_number(text, start, end)
        return max(start, low), min(end, high)
