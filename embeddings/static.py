"""A trainable vector for each token of a vocabulary, initialized at random or from a file."""

import logging
import re
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from embeddings.base import Embedding, EmbeddingSpec
from embeddings.errors import InputError
from embeddings.registry import register_embedding
from embeddings.tokenization import Tokenizer, WordTokenizer
from embeddings.vectors import read_vectors

logger = logging.getLogger(__name__)

RANDOM_EMBEDDING_DIM = 300
_SUBWORD_MARKER = re.compile(r"^(?:##|Ġ|▁)")  # WordPiece, byte-level BPE, SentencePiece.


@register_embedding("random")
class StaticEmbedding(Embedding):
    """A lookup table."""

    def __init__(self, tokenizer: Tokenizer, embedding_dim: int = RANDOM_EMBEDDING_DIM) -> None:
        super().__init__(tokenizer)
        self.embedding_dim = embedding_dim
        self.vectors = nn.Parameter(torch.empty(tokenizer.vocabulary_size, embedding_dim).uniform_(-0.1, 0.1))

    @classmethod
    def restore(cls, tokenizer: Tokenizer, spec: EmbeddingSpec, config: Mapping[str, Any]) -> Self:
        return cls(tokenizer, config["embedding_dim"])

    def get_config(self) -> dict[str, Any]:
        return {"embedding_dim": self.embedding_dim}

    def forward(self, token_ids: Tensor) -> Tensor:
        return functional.embedding(token_ids, self.vectors)


@register_embedding("glove")
class GloveEmbedding(StaticEmbedding):
    """Tokens that the file lacks stay random. A subword takes the vector of the word with its spelling.

    As in DrQA, the file's words outside the trained vocabulary can keep their vectors, frozen.
    """

    extra_vectors: Tensor | None

    def __init__(self, tokenizer: Tokenizer, embedding_dim: int = RANDOM_EMBEDDING_DIM) -> None:
        super().__init__(tokenizer, embedding_dim)
        extra_count = tokenizer.extra_word_count
        self.register_buffer(
            "extra_vectors",
            torch.zeros(extra_count, embedding_dim, dtype=torch.half) if extra_count else None,
        )

    @classmethod
    def create(cls, tokenizer: Tokenizer, spec: EmbeddingSpec) -> Self:
        assert spec.vectors_path
        vectors = read_vectors(spec.vectors_path)
        spellings = [_SUBWORD_MARKER.sub("", token).lower() for token in tokenizer.get_vocabulary()]
        rows = [row for row, spelling in enumerate(spellings) if spelling in vectors]
        if not rows:
            raise InputError(
                f"{spec.vectors_path} has no word of the training data; give `glove` another file"
            )
        extra_words = []
        if spec.extend_vocabulary and isinstance(tokenizer, WordTokenizer):
            extra_words = tokenizer.add_extra_words(vectors)
        embedding = cls(tokenizer, len(vectors[spellings[rows[0]]]))
        embedding.vectors.data[rows] = torch.from_numpy(np.stack([vectors[spellings[row]] for row in rows]))
        if extra_words:
            embedding.extra_vectors = torch.from_numpy(
                np.stack([vectors[word] for word in extra_words])
            ).half()
        logger.info(
            "The vector file has %d of the %d tokens, of dimension %d; %d more keep frozen vectors",
            *(len(rows), len(spellings), embedding.embedding_dim, len(extra_words)),
        )
        return embedding

    def embed_tokens(self, token_ids: Tensor, features: Tensor) -> Tensor:
        vectors = super().embed_tokens(token_ids, features)
        if self.extra_vectors is None:
            return vectors
        rows = token_ids - self.tokenizer.vocabulary_size  # [..., tokens]
        is_extra = (rows >= 0) & (rows < len(self.extra_vectors))
        return torch.where(is_extra[..., None], self.extra_vectors[rows.where(is_extra, 0)], vectors)
