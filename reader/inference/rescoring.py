"""The spans of excerpts under the logits of both stages, and their ranking among the first stage's."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
import torch

from reader.inference.calibration import apply_calibration, compute_features, compute_probability
from reader.inference.candidates import Candidates
from reader.inference.decoding import decode_spans
from reader.inference.excerpts import Excerpt
from reader.inference.schema import ScoredSpan
from reader.models.batches import pad_arrays
from reader.models.config import DEFAULT_MAX_ANSWER_TOKENS, ModelConfig

_DECODING_BATCH_SIZE = 128


class RescoredSpans(NamedTuple):
    """The K best spans of one excerpt, best first."""

    excerpt: Excerpt
    offsets: np.ndarray
    """[K, 2] characters"""
    first_stage_logits: np.ndarray
    """[K]"""
    features: np.ndarray
    """[K, 5]: the rescorer's log-odds and its margin over "no answer", the first stage's, and a constant"""


def decode_excerpts(
    logits_by_excerpt: Mapping[Excerpt, np.ndarray], config: ModelConfig, span_count: int
) -> dict[Excerpt, RescoredSpans]:
    """Search the weighted mean of the rescorer's logits, each [2, T], and the first stage's."""
    assert config.rescorer
    weight, results = config.rescorer.first_stage_weight, {}
    for excerpts in batched(logits_by_excerpt, _DECODING_BATCH_SIZE, strict=False):
        length, device = max(len(excerpt.passage) for excerpt in excerpts), torch.device("cpu")
        weighted_logits = [
            ((1 - weight) * logits_by_excerpt[excerpt] + weight * excerpt.first_stage_logits).T
            for excerpt in excerpts
        ]
        spans = decode_spans(
            pad_arrays(weighted_logits, length, device).mT,
            pad_arrays([excerpt.passage.flags for excerpt in excerpts], length, device),
            span_count,
            max_tokens=config.max_answer_tokens or DEFAULT_MAX_ANSWER_TOKENS,
            segments=pad_arrays([excerpt.segments for excerpt in excerpts], length, device),
        )
        for excerpt, starts, ends, is_valid in zip(
            excerpts, spans.starts.numpy(), spans.ends.numpy(), spans.logits.isfinite().numpy(), strict=True
        ):
            results[excerpt] = _compute_span_features(
                excerpt, logits_by_excerpt[excerpt], starts[is_valid], ends[is_valid]
            )
    return results


def merge_spans(
    candidates: Candidates, rescored: Sequence[RescoredSpans], config: ModelConfig
) -> Iterator[ScoredSpan]:
    """Yield the `rescored` spans and the first stage's spans outside their excerpts, best first."""
    scored = sorted(
        (item for spans in rescored for item in _score_spans(spans, config)), key=lambda item: -item[0]
    )
    if not scored:
        yield from candidates.rank_spans(config.calibration)
        return
    # What lowered the first stage's best span, such as a question that has no answer, lowers the others too.
    first_stage_log_odds = candidates.compute_log_odds(candidates.logits[:, :1], config.calibration)[:, 0]
    shift = min(0.0, scored[0][0] - (first_stage_log_odds + candidates.priors).max())
    offsets_by_window = {spans.excerpt.window_index: spans.excerpt.passage.offsets for spans in rescored}

    def is_outside_excerpts(span: ScoredSpan) -> bool:
        offsets = offsets_by_window.get(span.window_index)
        return offsets is None or not ((offsets[:, 0] < span.end) & (offsets[:, 1] > span.start)).any()

    yield scored[0][1]
    first_stage_spans = filter(is_outside_excerpts, candidates.rank_spans(config.calibration, shift))
    yield from heapq.merge((span for _, span in scored[1:]), first_stage_spans, key=lambda span: -span.score)


def _compute_span_features(
    excerpt: Excerpt, logits: np.ndarray, starts: np.ndarray, ends: np.ndarray
) -> RescoredSpans:
    candidates, index, offsets = excerpt.candidates, excerpt.window_index, excerpt.passage.offsets
    span_logits, first_stage_logits = (
        stage[0, starts] + stage[1, ends] for stage in (logits, excerpt.first_stage_logits)
    )
    features = [
        compute_features(span_logits, logits[:, 0].sum(), np.logaddexp.reduce(logits, 1).sum()),
        compute_features(first_stage_logits, candidates.null_logits[index], candidates.log_partitions[index]),
        np.ones((len(starts), 1)),
    ]
    span_offsets = np.stack([offsets[starts, 0], offsets[ends, 1]], 1)
    return RescoredSpans(excerpt, span_offsets, first_stage_logits, np.concatenate(features, 1))


def _score_spans(spans: RescoredSpans, config: ModelConfig) -> Iterator[tuple[float, ScoredSpan]]:
    """Yield (log-odds including the prior, span) for each span."""
    assert config.rescorer
    candidates, index = spans.excerpt.candidates, spans.excerpt.window_index
    # Later spans never outscore the first, which therefore does not depend on how many are decoded.
    log_odds = np.minimum.accumulate(apply_calibration(spans.features, config.rescorer.calibration))
    first_stage_logits = np.tile(spans.first_stage_logits, (len(candidates.logits), 1))
    first_stage_log_odds = candidates.compute_log_odds(first_stage_logits, config.calibration)[index]
    prior = candidates.priors[index]
    for offsets, first_stage, rescorer in zip(
        spans.offsets.tolist(), first_stage_log_odds.tolist(), log_odds.tolist(), strict=True
    ):
        start, end = candidates.adjust_span(index, *offsets)
        score = compute_probability(rescorer + prior)
        yield rescorer + prior, ScoredSpan(index, start, end, score, first_stage, rescorer)
