"""Building the embedding that a name such as `glove+distilbert` stands for."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

import embeddings.static  # noqa: F401  Registers random and glove.
from embeddings.base import Embedding, EmbeddingSpec
from embeddings.cache import DiskCache
from embeddings.contextual import ContextualEmbedding
from embeddings.errors import InputError
from embeddings.hub import resolve_encoder_source
from embeddings.registry import ENCODER, get_embedding_class, is_encoder
from embeddings.tokenization import Tokenizer

type EmbeddingConfig = Mapping[str, Any]
"""One part of an embedding: its registered `name`, and its own `config`."""


class ConcatenatedEmbedding(Embedding):
    """Several embeddings of the same tokens, of which one at most is an encoder."""

    def __init__(self, parts: Sequence[Embedding]) -> None:
        super().__init__(parts[0].tokenizer)
        self.parts = nn.ModuleList(parts)
        self.embedding_dim = sum(part.embedding_dim for part in parts)

    def embed_tokens(self, token_ids: Tensor, features: Tensor) -> Tensor:
        return torch.cat([part.embed_tokens(token_ids, features) for part in list_parts(self)], -1)

    def compute_features(self, sequences: Sequence[np.ndarray], cache: DiskCache | None) -> list[np.ndarray]:
        encoder = find_encoder(self)
        return encoder.compute_features(sequences, cache) if encoder else list(sequences)

    def fill_cache(self, sequences: Sequence[np.ndarray], cache: DiskCache) -> None:
        if encoder := find_encoder(self):
            encoder.fill_cache(sequences, cache)


def create_embedding(
    names: Sequence[str], spec: EmbeddingSpec, create_tokenizer: Callable[[], Tokenizer]
) -> tuple[Embedding, list[EmbeddingConfig]]:
    """Return a new embedding, and what `restore_embedding` needs. An encoder supplies the tokenizer."""
    encoder = None
    if source := next(filter(is_encoder, names), None):
        encoder = ContextualEmbedding(resolve_encoder_source(source), spec)
        encoder.fit_statistics()
    tokenizer = encoder.tokenizer if encoder else create_tokenizer()
    parts = [
        encoder if encoder and is_encoder(name) else get_embedding_class(name).create(tokenizer, spec)
        for name in names
    ]
    for name, part in zip(names, parts, strict=True):
        if part is not encoder:
            _check_output_shape(name, part)
    configs: list[EmbeddingConfig] = [
        {"name": ENCODER if part is encoder else name, "config": part.get_config()}
        for name, part in zip(names, parts, strict=True)
    ]
    return _concatenate_parts(parts), configs


def restore_embedding(
    configs: Sequence[EmbeddingConfig], spec: EmbeddingSpec, read_tokenizer: Callable[[], Tokenizer]
) -> Embedding:
    """Return the embedding that `configs` describe, ready for its saved weights."""
    encoder = next(
        (
            ContextualEmbedding.load_recorded(spec, part["config"])
            for part in configs
            if part["name"] == ENCODER
        ),
        None,
    )
    tokenizer = encoder.tokenizer if encoder else read_tokenizer()
    parts = [
        encoder
        if encoder and part["name"] == ENCODER
        else get_embedding_class(part["name"]).restore(tokenizer, spec, part["config"])
        for part in configs
    ]
    return _concatenate_parts(parts)


def list_parts(embedding: Embedding) -> list[Embedding]:
    if isinstance(embedding, ConcatenatedEmbedding):
        return [part for part in embedding.parts if isinstance(part, Embedding)]
    return [embedding]


def find_encoder(embedding: Embedding) -> ContextualEmbedding | None:
    return next((part for part in list_parts(embedding) if isinstance(part, ContextualEmbedding)), None)


def _concatenate_parts(parts: Sequence[Embedding]) -> Embedding:
    return parts[0] if len(parts) == 1 else ConcatenatedEmbedding(parts)


def _check_output_shape(name: str, embedding: Embedding) -> None:
    if not hasattr(embedding, "embedding_dim"):
        raise InputError(f"the embedding {name!r} has no embedding_dim; set it in __init__")
    token_ids = torch.zeros(2, 3, dtype=torch.int32)
    with torch.no_grad():
        shape = tuple(embedding.eval().embed_tokens(token_ids, token_ids).shape)
    if shape != (expected := (2, 3, embedding.embedding_dim)):
        raise InputError(f"the embedding {name!r} maps ids of shape (2, 3) to {shape}; return {expected}")
