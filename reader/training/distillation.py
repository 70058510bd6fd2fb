"""A teacher's start and end distributions, over character offsets, so that its tokenizer may be any."""

import hashlib
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from augmentation.sentences import find_enclosing_sentences
from embeddings.cache import DiskCache
from embeddings.numerics import Numerics
from embeddings.tokenization import ENDS_WORD, STARTS_WORD
from reader.data.schema import Example
from reader.inference.predictor import Predictor
from reader.models.batches import Pair
from reader.models.serialization import load_model

_TARGET_COUNT = 8
_TEMPERATURE = 2.0  # A teacher is overconfident on the examples that it was trained on.
_CHUNK_SIZE = 4096
_CHARACTERS_BEFORE, _CHARACTERS_AFTER = 100, 20


class _Excerpt(NamedTuple):
    question: str
    text: str
    start: int


def compute_soft_targets(
    teacher: str, version: str, examples: Sequence[Example], numerics: Numerics, cache: DiskCache | None
) -> list[np.ndarray]:
    """Return [K, start or end, offset or probability] for each example. `version` keys the cache."""
    excerpts = list(map(_extract_excerpt, examples))
    keys = [
        hashlib.blake2b(
            ascii((teacher, version, numerics.name, question, text)).encode(), digest_size=16
        ).digest()
        for question, text, _ in excerpts
    ]
    targets = cache.read_entries(keys) if cache else {}
    if missing := {key: excerpt for key, excerpt in zip(keys, excerpts, strict=True) if key not in targets}:
        model = load_model(teacher, numerics)
        model.optimize_for_inference()
        with tqdm(desc="teacher", total=len(missing), unit="question") as bar:
            for chunk in batched(missing, _CHUNK_SIZE, strict=False):
                arrays = _predict_distributions(Predictor(model), [missing[key] for key in chunk])
                targets |= (
                    computed := {key: array.tobytes() for key, array in zip(chunk, arrays, strict=True)}
                )
                if cache:
                    cache.write_entries(computed)
                bar.update(len(chunk))
    return [
        np.frombuffer(targets[key], np.float32).reshape(-1, 2, 2)
        + np.array([excerpt.start, 0], dtype=np.float32)
        for key, excerpt in zip(keys, excerpts, strict=True)
    ]


def _extract_excerpt(example: Example) -> _Excerpt:
    """Keep the sentences near the answer. A teacher's probability seldom lies further away."""
    if not example.spans:
        return _Excerpt(example.question, "", 0)
    text, (start, end) = example.context, example.spans[0]
    first, last = find_enclosing_sentences(
        text, max(0, start - _CHARACTERS_BEFORE), min(len(text), end + _CHARACTERS_AFTER)
    )
    return _Excerpt(example.question, text[first:last], first)


def _predict_distributions(predictor: Predictor, excerpts: Sequence[_Excerpt]) -> list[np.ndarray]:
    requests = predictor.create_requests(
        [item.question for item in excerpts], [item.text for item in excerpts]
    )
    groups = [[Pair(request.question, window) for window in request.windows] for request in requests]
    logits_by_pair: dict[Pair, np.ndarray] = {}
    for pairs, _, logits in predictor.compute_logits(pair for group in groups for pair in group):
        for pair, row in zip(pairs, logits.mT.cpu().numpy(), strict=True):
            logits_by_pair[pair] = row[: len(pair.passage)]
    return [_select_top_targets(group, logits_by_pair) for group in groups]


def _select_top_targets(pairs: list[Pair], logits_by_pair: dict[Pair, np.ndarray]) -> np.ndarray:
    """The probabilities sum to 1 minus the teacher's probability of "no answer"."""
    if not pairs:
        return np.zeros((1, 2, 2), dtype=np.float32)
    null_logits = np.min([logits_by_pair[pair][0] for pair in pairs], 0, keepdims=True)  # [1, 2]
    logits = np.concatenate(  # [tokens of all windows, 2]
        [
            np.where(pair.passage.flags[:, [STARTS_WORD, ENDS_WORD]], logits_by_pair[pair], -np.inf)
            for pair in pairs
        ]
    )
    offsets = np.concatenate([pair.passage.offsets for pair in pairs])
    top_indices = np.argsort(-logits, axis=0)[:_TARGET_COUNT]
    top_logits = np.take_along_axis(logits, top_indices, 0) / _TEMPERATURE
    log_partition = np.logaddexp.reduce(np.concatenate([top_logits, null_logits / _TEMPERATURE]))
    top_offsets = np.take_along_axis(offsets, top_indices, 0)
    return np.stack([top_offsets, np.exp(top_logits - log_partition)], -1).astype(np.float32)
