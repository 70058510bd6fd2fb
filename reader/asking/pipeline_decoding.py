"""The windows and span scores of transformers 4.57's pipeline, so that its models keep their answers."""

import sys
from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple, TypedDict

import numpy as np
from torch import Tensor
from torch.nn import functional

from embeddings.errors import InputError
from embeddings.pretrained import get_max_positions
from reader.asking.pipeline_inputs import TextPair
from reader.inference.predictor import PREDICTION_CHUNK_SIZE, Predictor
from reader.models.batches import LENGTH_MULTIPLE, Pair
from reader.models.model import Model
from reader.models.transformer import TransformerReader
from reader.models.windows import Window, WindowSplitter

# The defaults of transformers' max_answer_len, max_seq_len and doc_stride, in tokens.
DEFAULT_MAX_ANSWER_LENGTH = 15
_MAX_SEQUENCE_LENGTH = 384
_WINDOW_OVERLAP = 128


class Result(TypedDict):
    """An answer under transformers' names."""

    score: float
    start: int
    end: int
    answer: str


class Prediction(NamedTuple):
    """Spans of one context, best first, and the score of "no answer"."""

    results: list[Result]
    null_score: float


class _WindowPrediction(NamedTuple):
    spans: list[tuple[int, int, float]]
    """Start and end in characters, and probability."""
    null_score: float


def predict_like_transformers(
    model: Model, text_pairs: Sequence[TextPair], top_k: int, max_answer_length: int
) -> Iterator[Prediction]:
    """Yield the prediction for each (question, context)."""
    span_count = 2 * top_k + 10  # As in transformers, since several token spans widen to the same words.
    for chunk in batched(text_pairs, PREDICTION_CHUNK_SIZE, strict=False):
        groups = _create_pairs(model, chunk)
        predictions = {
            pair: _decode_window(pair.passage, pair_logits, span_count, max_answer_length)
            for pairs, _, logits in Predictor(model).compute_logits(
                pair for group in groups for pair in group
            )
            for pair, pair_logits in zip(pairs, logits.cpu(), strict=True)
        }
        for (_, context), group in zip(chunk, groups, strict=True):
            yield _merge_windows(context, [predictions[pair] for pair in group])


def _create_pairs(model: Model, text_pairs: Sequence[TextPair]) -> list[list[Pair]]:
    """Pair each question with the windows of its context. The question counts towards the sequence length."""
    network = model.network
    assert isinstance(network, TransformerReader)
    max_positions = get_max_positions(network.model.config.to_dict())
    max_length = min(_MAX_SEQUENCE_LENGTH, max_positions - max_positions % LENGTH_MULTIPLE)
    splitter = WindowSplitter(network.tokenizer, size=sys.maxsize, overlap=0)
    questions = splitter.encode_questions(question for question, _ in text_pairs)
    contexts = splitter.split_passages(context for _, context in text_pairs)
    groups = []
    for question, context in text_pairs:
        capacity = max_length - len(questions[question]) - len(network.tokenizer.separator_ids)
        if capacity < 1:
            raise InputError(f"the question fills all {max_length} tokens that the model reads; shorten it")
        windows = (window for unsplit in contexts[context] for window in _slice_windows(unsplit, capacity))
        groups.append([Pair(questions[question], window) for window in windows])
    return groups


def _slice_windows(unsplit: Window, capacity: int) -> Iterator[Window]:
    """Yield windows of `capacity` tokens, plus the two special ones. Only the last may be shorter."""
    token_count, overlap = len(unsplit) - 2, min(_WINDOW_OVERLAP, capacity // 2)
    for start in range(0, max(1, token_count - overlap), capacity - overlap):
        indices = np.r_[0, 1 + start : 1 + min(start + capacity, token_count), -1]
        yield Window(unsplit.text, unsplit.ids[indices], unsplit.offsets[indices], unsplit.flags[indices])


def _decode_window(window: Window, logits: Tensor, span_count: int, max_length: int) -> _WindowPrediction:
    """Return the most probable spans from `logits` [2, padded tokens], with a softmax over this window."""
    probabilities = logits[:, : len(window) - 1].softmax(1)  # The closing special token is excluded.
    start_probabilities, end_probabilities = probabilities[:, 1:]  # [T] each, for T context tokens
    max_length = min(max_length, len(start_probabilities))
    # [T, max_length]: the end probability by start token and span length; -1 past the last token.
    end_band = functional.pad(end_probabilities, (0, max_length - 1), value=-1).unfold(0, max_length, 1)
    scores = (start_probabilities[:, None] * end_band).where(end_band >= 0, -1).flatten()
    top_scores, indices = scores.topk(min(span_count, int((scores >= 0).sum())))
    spans = []
    for score, index in zip(top_scores.tolist(), indices.tolist(), strict=True):
        first, extent = divmod(index, max_length)
        spans.append((int(window.offsets[1 + first, 0]), int(window.offsets[1 + first + extent, 1]), score))
    return _WindowPrediction(spans, float(probabilities[:, 0].prod()))


def _merge_windows(context: str, windows: Sequence[_WindowPrediction]) -> Prediction:
    """Sum the scores of spans with equal text, ignoring case, and take the lowest null score."""
    results: dict[str, Result] = {}
    for window in windows:
        for start, end, score in window.spans:
            text = context[start:end]
            result = results.setdefault(text.lower(), Result(score=0.0, start=start, end=end, answer=text))
            result["score"] += score
    ranked = sorted(results.values(), key=lambda result: -result["score"])
    for result in ranked:
        result["score"] = min(result["score"], 1.0)  # A sum over several windows can exceed 1.
    return Prediction(ranked, min((window.null_score for window in windows), default=1.0))
