"""The interface between the reader and an embedding."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from torch import Tensor, nn

from embeddings.cache import DiskCache
from embeddings.numerics import Numerics
from embeddings.tokenization import Tokenizer


@dataclass(frozen=True, kw_only=True)
class EmbeddingSpec:
    """What an embedding may need to be built, besides its tokenizer."""

    numerics: Numerics
    layers: tuple[int, ...] = ()
    """The encoder's layers to read; empty for its last."""
    standardize: bool = True
    """Whether each dimension of an encoder's output has mean 0 and standard deviation 1."""
    vectors_path: Path | None = None
    extend_vocabulary: bool = False
    """Whether the words of `vectors_path` that the training data lacks keep their vectors."""


class Embedding(nn.Module):
    """Maps token ids to vectors. A subclass sets `embedding_dim` and implements `forward`.

    `forward` takes int64 ids [..., tokens], each below `tokenizer.vocabulary_size`, and returns
    [..., tokens, embedding_dim]. Parameters and buffers are trained, saved and restored with the reader.
    """

    embedding_dim: int

    def __init__(self, tokenizer: Tokenizer) -> None:
        super().__init__()
        self.tokenizer = tokenizer

    @classmethod
    def create(cls, tokenizer: Tokenizer, spec: EmbeddingSpec) -> Self:
        """Return a new embedding to train. Override it to read initial weights from a file."""
        return cls(tokenizer)

    @classmethod
    def restore(cls, tokenizer: Tokenizer, spec: EmbeddingSpec, config: Mapping[str, Any]) -> Self:
        """Return an embedding of the shape that `get_config` described, ready for its saved weights."""
        return cls(tokenizer)

    def get_config(self) -> dict[str, Any]:
        """Return the JSON values that `restore` needs."""
        return {}

    def embed_tokens(self, token_ids: Tensor, features: Tensor) -> Tensor:
        """Return [..., tokens, embedding_dim]. Words outside the vocabulary share id 0."""
        return self(token_ids.where(token_ids < self.tokenizer.vocabulary_size, 0).long())

    def compute_features(self, sequences: Sequence[np.ndarray], cache: DiskCache | None) -> list[np.ndarray]:
        """Return, for each sequence of ids, the [tokens, ...] array that training does not change."""
        return list(sequences)

    def fill_cache(self, sequences: Sequence[np.ndarray], cache: DiskCache) -> None:
        """Store the features that are slow to compute."""
