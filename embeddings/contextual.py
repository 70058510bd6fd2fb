"""Layers of a frozen pretrained transformer, standardized and stored as int8."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from importlib.resources import files
from random import Random
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from embeddings.base import Embedding, EmbeddingSpec
from embeddings.cache import DiskCache
from embeddings.cancellation import raise_if_cancelled
from embeddings.digests import get_cached_digest
from embeddings.encoders.auto import AutoEncoder
from embeddings.encoders.bert import BertEncoder, is_plain_bert
from embeddings.errors import InputError
from embeddings.hub import (
    WEIGHTS_FILE,
    get_revision,
    load_recorded_revision,
    report_damaged_file,
    require_model_file,
)
from embeddings.numerics import select_numerics
from embeddings.pretrained import read_encoder_config
from embeddings.tokenization import SubwordTokenizer

QUANTIZATION_SCALE = 24
"""int8 steps in one standard deviation, so that features clip at about five deviations."""
_CPU_BATCH_TOKENS = 2048  # Activations stay in the processor's cache.
_GPU_BATCH_TOKENS = 32768
_MAX_MEAN_SHIFT = 0.1
"""In standard deviations. Fine-tuning shifts the mean by more, and so can int8 in a deep encoder."""


class ContextualEmbedding(Embedding):
    """A model stores the feature statistics and the layer mixing weights, but not the encoder."""

    mean: Tensor
    deviation: Tensor

    def __init__(self, source: str, spec: EmbeddingSpec, revision: str | None = None) -> None:
        self.config = read_encoder_config(source, revision)
        self.weights_path = require_model_file(source, WEIGHTS_FILE, revision)
        super().__init__(SubwordTokenizer.load_pretrained(source, revision))
        layer_count = self.config["num_hidden_layers"]
        self.layers = spec.layers or (layer_count,)
        if max(self.layers) > layer_count:
            raise InputError(
                f"`layer` {max(self.layers)} exceeds the {layer_count} layers of {source}; "
                f"choose 0 to {layer_count}"
            )
        self.source, self.revision = source, revision
        self.numerics, self.standardize = spec.numerics, spec.standardize
        self.embedding_dim = self.config["hidden_size"]
        feature_dim = len(self.layers) * self.embedding_dim
        self.register_buffer("mean", torch.zeros(feature_dim, device=spec.numerics.device))
        self.register_buffer("deviation", torch.ones(feature_dim, device=spec.numerics.device))
        self.layer_logits = nn.Parameter(torch.zeros(len(self.layers))) if len(self.layers) > 1 else None

    @classmethod
    def load_recorded(cls, spec: EmbeddingSpec, config: Mapping[str, Any]) -> Self:
        """Return the encoder that `get_config` described, and refuse one with other weights."""
        embedding = load_recorded_revision(partial(cls, config["source"], spec), config["revision"])
        if config["digest"] not in (None, embedding.digest):
            raise embedding._create_mismatch_error()
        return embedding

    def get_config(self) -> dict[str, Any]:
        return {"source": self.source, "revision": get_revision(self.weights_path), "digest": self.digest}

    @cached_property
    def digest(self) -> str:
        return get_cached_digest(self.weights_path)

    @cached_property
    def encoder(self) -> Callable[[Sequence[np.ndarray]], Tensor]:
        """Maps sequences of ids to [all tokens, layers * embedding_dim]. Not loaded if all is cached."""
        with report_damaged_file(self.weights_path):
            if is_plain_bert(self.config):
                return BertEncoder(self.weights_path, self.config, self.layers, self.numerics)
            return AutoEncoder(self.source, self.revision, self.config, self.layers, self.numerics)

    def fit_statistics(self) -> None:
        """Set the mean and deviation from a fixed text, so that runs on any data share cached features."""
        vectors = self._encode_probe()
        # Rounded, so that a model saved in half precision keeps them exactly.
        self.mean.copy_(vectors.mean(0).half())
        self.deviation.copy_(vectors.std(0).clamp_min(1e-3).half())

    def verify_statistics(self) -> None:
        """Refuse a changed encoder by its output, for a model that recorded no digest."""
        shift = (self._encode_probe().mean(0) - self.mean) / self.deviation
        if shift.square().mean().sqrt() <= _MAX_MEAN_SHIFT:
            return
        if self.numerics.name == "fp32":
            raise self._create_mismatch_error()
        spec = EmbeddingSpec(numerics=select_numerics("fp32", self.numerics.device), layers=self.layers)
        fp32_embedding = ContextualEmbedding(self.source, spec, self.revision)
        fp32_embedding.load_state_dict(self.state_dict())
        fp32_embedding.verify_statistics()

    def embed_tokens(self, token_ids: Tensor, features: Tensor) -> Tensor:
        vectors = features.to(self.numerics.dtype).div_(QUANTIZATION_SCALE)
        if not self.standardize:
            vectors = torch.addcmul(self.mean, vectors, self.deviation).to(vectors.dtype)
        if self.layer_logits is None:
            return vectors
        by_layer = vectors.unflatten(-1, (len(self.layers), -1))  # [..., tokens, layers, embedding_dim]
        return (self.layer_logits.softmax(0).to(vectors.dtype)[:, None] * by_layer).sum(-2)

    def compute_features(self, sequences: Sequence[np.ndarray], cache: DiskCache | None) -> list[np.ndarray]:
        keys = self._compute_keys(sequences)
        cached = cache.read_entries(keys) if cache and keys else {}
        features = {key: np.frombuffer(data, np.int8) for key, data in cached.items()}
        missing = {key: ids for key, ids in zip(keys, sequences, strict=True) if key not in features}
        for computed in map(self._encode_batch, self._group_sequences(missing)):
            features.update(computed)
            if cache:
                cache.write_entries(computed)
        return [features[key].reshape(-1, len(self.mean)) for key in keys]

    def fill_cache(self, sequences: Sequence[np.ndarray], cache: DiskCache) -> None:
        keys = self._compute_keys(sequences)
        cached_keys = cache.pin_entries(keys)
        missing = {key: ids for key, ids in zip(keys, sequences, strict=True) if key not in cached_keys}
        if not missing:
            return
        batches = list(self._group_sequences(missing))[::-1]
        total = sum(map(len, missing.values()))
        with tqdm(
            desc="embedding", total=total, unit="token", unit_scale=True, mininterval=1
        ) as progress_bar:
            while batches:
                cached_keys = cache.pin_entries(batch := batches.pop())
                if uncached := {key: ids for key, ids in batch.items() if key not in cached_keys}:
                    computed = self._encode_batch(uncached)
                    # A concurrent run has just encoded the same text. In another order, they share the work.
                    if cache.pin_entries(computed):
                        Random().shuffle(batches)
                    if not cache.write_entries(computed):
                        break
                progress_bar.update(sum(map(len, batch.values())))

    def _create_mismatch_error(self) -> InputError:
        return InputError(
            f"the weights of the encoder {self.source} differ from those that this model was trained on; "
            "restore them, or train the model again"
        )

    @torch.no_grad()
    def _encode_probe(self) -> Tensor:
        """Return [tokens, layers * embedding_dim] for a fixed text, without the special tokens."""
        lines = files("embeddings").joinpath("probe.txt").read_text(encoding="utf-8").splitlines()
        cls_id, sep_id = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        sequences = [np.r_[cls_id, tokens.ids, sep_id] for tokens in self.tokenizer.tokenize_texts(lines)]
        return torch.cat([self.encoder([sequence])[1:-1] for sequence in sequences]).float()

    @cached_property
    def _cache_namespace(self) -> bytes:
        """A digest of all that the features of a sequence of ids depend on."""
        scale = (self.mean.tolist(), self.deviation.tolist(), QUANTIZATION_SCALE)
        numerics = (self.numerics.name, self.numerics.device.type)
        return hashlib.sha256(
            repr((self.digest, self.config, self.layers, scale, numerics)).encode()
        ).digest()

    def _compute_keys(self, sequences: Sequence[np.ndarray]) -> list[bytes]:
        return [
            hashlib.blake2b(ids.tobytes(), digest_size=16, key=self._cache_namespace).digest()
            for ids in sequences
        ]

    def _group_sequences(self, sequences: dict[bytes, np.ndarray]) -> Iterator[dict[bytes, np.ndarray]]:
        """Sort by length. A job that is resumed after any batch forms the same remaining batches."""
        max_tokens = _CPU_BATCH_TOKENS if self.numerics.device.type == "cpu" else _GPU_BATCH_TOKENS
        batch: dict[bytes, np.ndarray] = {}
        token_count = 0
        for key, ids in sorted(sequences.items(), key=lambda item: -len(item[1])):
            if batch and token_count + len(ids) > max_tokens:
                yield batch
                batch, token_count = {}, 0
            batch[key] = ids
            token_count += len(ids)
        if batch:
            yield batch

    @torch.no_grad()
    def _encode_batch(self, batch: dict[bytes, np.ndarray]) -> dict[bytes, np.ndarray]:
        raise_if_cancelled()
        scaled = (self.encoder(list(batch.values())) - self.mean).mul_(QUANTIZATION_SCALE / self.deviation)
        features = scaled.round_().clamp_(-127, 127).to(torch.int8).cpu().numpy()  # [all tokens, features]
        ends = np.cumsum([len(ids) for ids in batch.values()])
        return dict(zip(batch, np.split(features, ends[:-1]), strict=True))
