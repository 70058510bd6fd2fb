"""Fitting the few weights that turn logits into scores, and that combine the two stages."""

from collections.abc import Mapping, Sequence
from copy import replace
from random import Random
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from embeddings.cache import DiskCache
from embeddings.errors import InputError
from embeddings.tokenization import ENDS_WORD, STARTS_WORD
from reader.data.schema import Example
from reader.evaluation.metrics import compute_f1
from reader.inference.calibration import compute_probability, fit_calibration, minimize_loss
from reader.inference.candidates import Candidates
from reader.inference.excerpts import Excerpt
from reader.inference.predictor import Predictor
from reader.inference.rescoring import decode_excerpts
from reader.inference.schema import PredictionRequest
from reader.models.batches import pad_arrays
from reader.models.config import ModelConfig
from reader.models.model import Model
from reader.models.rescorer import create_rescorer_config
from reader.training.negatives import HardNegativeSampler, remove_answer_sentences

_OTHER_PASSAGE_FRACTION = 0.25
_REMOVED_ANSWER_FRACTION = 0.25
# How many examples the previous values count as, so that a few labels move them only a little.
_CALIBRATION_PRIOR_COUNT = 100
_MIXING_PRIOR_COUNT = 20
_SQUAD_SHARE_FOR_UNSEEN_DOMAINS = 0.75
"""Not 1, because the rescorer has memorized which of SQuAD's questions are unanswerable."""


class _Sample(NamedTuple):
    example: Example
    candidates: Candidates


class _LabelledSpans(NamedTuple):
    features: np.ndarray
    """[spans, features]"""
    correctness: np.ndarray
    """[spans]"""


def fit_rescorer(
    model: Model,
    examples: Sequence[Example],
    source: str | None = None,
    *,
    token_budget: float | None = None,
    for_unseen_domains: bool = False,
    cache: DiskCache | None = None,
) -> ModelConfig:
    """Return the model's configuration, with the cascade fitted on `examples` that it never trained on.

    `source` names a question-answering transformer to replace the model's rescorer. With `token_budget`, the
    threshold is set so that the rescorer reads that fraction of the tokens of answerable examples: of those
    from SQuAD, if there are any. With `for_unseen_domains`, SQuAD sets the stages' mix, and most of their
    shares of the score: both trained on it. Every weight is shrunk towards its value in `model`.
    """
    config = replace(model.config, rescorer=create_rescorer_config(source)) if source else model.config
    if not config.rescorer:
        raise InputError("the model has no rescorer; name one with `source`")
    predictor = Predictor(model.replace_config(config), cache)
    examples = [example for example in examples if example.labelled]
    answerable = [example for example in examples if example.spans]
    sampled = Random(0).sample(answerable, round(_REMOVED_ANSWER_FRACTION * len(answerable)))
    samples = _predict_samples(predictor, [*examples, *filter(None, map(remove_answer_sentences, sampled))])
    if not samples:
        return config

    model = predictor.model
    model.config = replace(config, calibration=_fit_first_stage(samples, config.calibration))
    if token_budget is not None:
        _update_rescorer(model, threshold=_find_threshold(predictor, samples, token_budget))
    groups = predictor.create_excerpts([sample.candidates for sample in samples])
    example_by_excerpt = {
        excerpt: sample.example for sample, group in zip(samples, groups, strict=True) for excerpt in group
    }
    logits = predictor.read_excerpts(example_by_excerpt)
    # A pretrained rescorer has nearly always trained on SQuAD, which therefore overrates it, while the first
    # stage's own domains overrate that stage. Each kind is fitted apart, and the two fits are averaged.
    subsets = [{item: logits[item] for item in logits if not _is_from_squad(example_by_excerpt[item])}]
    if squad_logits := {item: logits[item] for item in logits if item not in subsets[0]}:
        subsets.append(squad_logits)
    prior_weight = config.rescorer.first_stage_weight
    weights = [
        _fit_first_stage_weight(subset, example_by_excerpt, prior_weight)
        for subset in (subsets[-1:] if for_unseen_domains else subsets)
    ]
    _update_rescorer(model, first_stage_weight=float(np.mean(weights)))
    squad_share = _SQUAD_SHARE_FOR_UNSEEN_DOMAINS if for_unseen_domains else 0.5
    labelled = [_label_best_spans(subset, example_by_excerpt, model.config) for subset in subsets]
    calibration = _fit_second_stage(*labelled, prior=config.rescorer.calibration, squad_share=squad_share)
    _update_rescorer(model, calibration=calibration)
    return model.config


def fit_first_stage_calibration(predictor: Predictor, examples: Sequence[Example]) -> tuple[float, ...]:
    """Return the calibration of a model that has no rescorer."""
    return _fit_first_stage(_predict_samples(predictor, examples), None)


def _update_rescorer(model: Model, **changes: Any) -> None:
    assert model.config.rescorer
    model.config = replace(model.config, rescorer=replace(model.config.rescorer, **changes))


def _predict_samples(predictor: Predictor, examples: Sequence[Example]) -> list[_Sample]:
    """Predict the examples, and some of their questions on another passage, which lacks the answer."""
    requests = predictor.create_requests(
        [example.question for example in examples], [example.context for example in examples]
    )
    datasets = {example.context: example.dataset for example in examples}
    examples = list(examples)
    for pair in list(
        HardNegativeSampler(examples, requests).sample_pairs(_OTHER_PASSAGE_FRACTION, Random(0))
    ):
        requests.append(PredictionRequest(pair.question, [pair.passage]))
        context = pair.passage.text
        examples.append(Example("", pair.question.text, context, impossible=True, dataset=datasets[context]))
    samples = map(_Sample, examples, predictor.predict_spans(requests), strict=True)
    return [sample for sample in samples if sample.candidates.logits.size]


def _compute_correctness(example: Example, start: int, end: int) -> float:
    """Return F1: against one gold answer, exact match fails many spans that another labeller would choose."""
    return compute_f1(example.context[start:end], example.answers) if example.answers else 0.0


def _is_from_squad(example: Example) -> bool:
    return "squad" in example.dataset.lower()


def _fit_first_stage(samples: Sequence[_Sample], prior: Sequence[float] | None) -> tuple[float, ...]:
    """Fit to each window's best span."""
    features = np.concatenate([item.compute_features(item.logits)[:, 0] for _, item in samples])
    correctness = np.array(
        [
            _compute_correctness(example, *span)
            for example, item in samples
            for span in item.offsets[:, 0].tolist()
        ]
    )
    if prior is None:
        return fit_calibration(features, correctness)
    return _fit_with_prior(features, correctness, prior)


def _label_best_spans(
    logits: Mapping[Excerpt, np.ndarray], examples: Mapping[Excerpt, Example], config: ModelConfig
) -> _LabelledSpans:
    decoded = [spans for spans in decode_excerpts(logits, config, 1).values() if len(spans.offsets)]
    return _LabelledSpans(
        np.array([spans.features[0] for spans in decoded]),
        np.array([_compute_correctness(examples[item.excerpt], *item.offsets[0]) for item in decoded]),
    )


def _fit_second_stage(
    other: _LabelledSpans, squad: _LabelledSpans | None = None, *, prior: Sequence[float], squad_share: float
) -> tuple[float, ...]:
    weights = _fit_with_prior(*other, prior)
    if squad is None:
        return weights
    mean = np.average([weights, _fit_with_prior(*squad, prior)], 0, [1 - squad_share, squad_share])
    # A mean of two calibrated fits is not calibrated. Data that the rescorer never saw sets its scale.
    log_odds = other.features.reshape(-1, len(mean)) @ mean  # [spans]
    features = np.stack([log_odds, np.ones_like(log_odds)], 1)
    slope, intercept = _fit_with_prior(features, other.correctness, (1.0, 0.0))
    return (*(slope * mean[:-1]).tolist(), float(slope * mean[-1] + intercept))


def _fit_with_prior(
    features: np.ndarray, correctness: np.ndarray, prior: Sequence[float]
) -> tuple[float, ...]:
    """Blend each label with the score that the weights `prior` give."""
    if not len(features):
        return tuple(prior)
    scores = np.array([compute_probability(log_odds) for log_odds in features @ prior])
    counts = [len(features), _CALIBRATION_PRIOR_COUNT]
    return fit_calibration(features, np.average([correctness, scores], 0, counts))


def _fit_first_stage_weight(
    logits: Mapping[Excerpt, np.ndarray], examples: Mapping[Excerpt, Example], prior: float
) -> float:
    """Maximize the likelihood of the gold starts and ends under a weighted sum of both stages' logits."""
    stacked, targets = [], []
    for excerpt in logits:
        if not examples[excerpt].spans:
            continue
        (start, end), passage = examples[excerpt].spans[0], excerpt.passage
        first, last = passage.find_start_token(start), passage.find_end_token(end)
        if first <= last and passage.offsets[first, 0] <= start and passage.offsets[last, 1] >= end:
            is_boundary = passage.flags[:, [STARTS_WORD, ENDS_WORD]]  # [T, 2]
            stacked.append(np.stack([logits[excerpt].T, excerpt.first_stage_logits.T, is_boundary], -1))
            targets.append((first, last))
    if not stacked:
        return prior
    padded = pad_arrays(stacked, max(map(len, stacked)), torch.device("cpu")).double()  # [N, T, 2, 3]
    stage_logits, mask = padded[..., :2], padded[..., 2].bool()

    def compute_loss(parameters: Tensor) -> Tensor:
        mixed = (stage_logits @ functional.softplus(parameters)).where(mask, -1e4)
        # The penalty keeps the weights finite when either stage is always right.
        return (
            functional.cross_entropy(mixed, torch.tensor(targets))
            + parameters.square().sum() / len(targets) / 4
        )

    weights = functional.softplus(minimize_loss(compute_loss, 2))
    fitted = float(weights[1] / weights.sum())
    return (len(targets) * fitted + _MIXING_PRIOR_COUNT * prior) / (len(targets) + _MIXING_PRIOR_COUNT)


def _find_threshold(predictor: Predictor, samples: Sequence[_Sample], token_budget: float) -> float:
    """Return the highest threshold at which the excerpts hold at most `token_budget` of the pairs' tokens."""
    answerable = [sample for sample in samples if sample.example.answers]
    selected = [sample for sample in answerable if _is_from_squad(sample.example)] or answerable
    predictions = [sample.candidates for sample in selected]
    calibration = predictor.model.config.calibration
    log_odds = np.array([item.compute_log_odds(item.logits, calibration).max() for item in predictions])
    costs = np.array(
        [
            sum(len(excerpt.question) + len(excerpt.passage) for excerpt in group)
            for group in predictor.create_excerpts(predictions, always_rescore=True)
        ]
    )
    total = sum(
        len(item.request.question) + len(window) for item in predictions for window in item.request.windows
    )
    order = np.argsort(log_odds)
    count = costs[order].cumsum().searchsorted(token_budget * total, side="right")
    return compute_probability(log_odds[order[count]]) if count < len(order) else 1.0
