"""Context2Query alignment: the passage BiLSTM's input, for each pair.

N: pairs; P: passage tokens; Q: question tokens; S: distinct windows; D: embedding_dim.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from embeddings.tokenization import CAPITALIZED, STARTS_WORD
from reader.models.batches import Batch, PaddedWindows
from reader.models.layers import SequenceDropout, apply_masked_softmax

# Stored weights were trained with these constants, so none can change without a field in ModelConfig.
_INITIAL_COSINE_WEIGHT = 5.0
"""Makes attention favour similar tokens before the keys have been trained."""
_KEY_SCALE = 1 / 8
"""Keeps the untrained keys' products small beside the cosines, as the scale of dot-product attention does."""
_MATCH_FEATURE_SCALE = 3
"""A few features between 0 and 1 would otherwise start out negligible beside hundreds of dimensions."""
_MAX_COSINE_SCALE = 2
"""Cosines of standardized vectors are mostly under 0.5; this gives them the range of an exact match."""
_SOFT_MATCH_SHARPNESS = 20
"""The inverse temperature with which each question token selects its most similar passage tokens."""
_NEIGHBOURHOOD_SIZES = (11, 31)
"""Tokens over which matches are averaged: about a clause, and about a sentence."""
_NEIGHBOURHOOD_SCALE = 4
"""Matches are sparse, so their averages are small beside the other features."""
_MATCH_FEATURE_COUNT = 4 + 2 * len(_NEIGHBOURHOOD_SIZES)


class ConcatenatedAlignment(nn.Module):
    """The paper's input: [p_i; a_i], where a_i = sum_j softmax_j(relu(W p_i) . relu(W q_j)) q_j."""

    def __init__(self, embedding_dim: int, *, use_attention: bool) -> None:
        super().__init__()
        self.use_attention = use_attention
        if use_attention:
            self.keys = nn.Linear(embedding_dim, embedding_dim)
        self.passage_dim, self.question_dim = (1 + use_attention) * embedding_dim, embedding_dim

    def forward(self, batch: Batch, passages: Tensor, questions: Tensor) -> tuple[Tensor, Tensor]:
        """Map vectors [S, P, D] and [S, Q, D] to LSTM inputs [N, P, passage_dim] and [S, Q, D]."""
        inputs = [batch.passages.expand_to_pairs(passages)]
        if self.use_attention:
            attention = self.compute_attention(batch, passages, questions)
            inputs.append(attention @ batch.questions.expand_to_pairs(questions))
        return torch.cat(inputs, -1), questions

    def compute_attention(self, batch: Batch, passages: Tensor, questions: Tensor) -> Tensor:
        """Return [N, P, Q]."""
        affinity = _multiply_pairs(batch, self.keys(passages).relu(), self.keys(questions).relu())
        return apply_masked_softmax(affinity, batch.questions.pair_mask[:, None])


class ProjectedAlignment(nn.Module):
    """Narrow vectors, with attention and features that find matching tokens before any training."""

    def __init__(
        self, embedding_dim: int, output_dim: int, dropout: float, *, use_attention: bool, use_matches: bool
    ) -> None:
        super().__init__()
        self.use_attention, self.use_matches = use_attention, use_matches
        self.dropout = SequenceDropout(dropout)
        self.project = nn.Linear(embedding_dim, output_dim)
        self.project_flags = nn.Linear(2, output_dim, bias=False)
        self.project_norm = nn.LayerNorm(output_dim)
        if use_attention:
            self.keys = nn.Linear(output_dim, output_dim)
            self.sharpness = nn.Parameter(torch.tensor(_INITIAL_COSINE_WEIGHT))
            self.fuse = nn.Linear(2 * output_dim, output_dim)
        if use_matches:
            self.fuse_matches = nn.Linear(_MATCH_FEATURE_COUNT, output_dim, bias=False)
        self.fuse_norm = nn.LayerNorm(output_dim)
        self.passage_dim = self.question_dim = output_dim

    def forward(self, batch: Batch, passages: Tensor, questions: Tensor) -> tuple[Tensor, Tensor]:
        """Map vectors [S, P, D] and [S, Q, D] to LSTM inputs [N, P, output_dim] and [S, Q, output_dim]."""
        cosines, passages, questions = self._project_inputs(batch, passages, questions)
        inputs = batch.passages.expand_to_pairs(passages)
        parts, weights = [], []
        if self.use_attention:
            attention = self._attend_to_question(batch, cosines, passages, questions)
            aligned = attention @ batch.questions.expand_to_pairs(questions)  # [N, P, output_dim]
            parts += [aligned, aligned * inputs]
            weights.append(self.fuse.weight)
        if self.use_matches:
            matches = _MATCH_FEATURE_SCALE * _compute_match_features(batch, cosines)
            parts.append(matches.to(parts[0].dtype if parts else inputs.dtype))
            weights.append(self.fuse_matches.weight)
        if parts:  # One product for both maps saves two passes over [N, P, output_dim].
            bias = self.fuse.bias if self.use_attention else None
            inputs = inputs + functional.linear(torch.cat(parts, -1), torch.cat(weights, 1), bias)
        return self.fuse_norm(inputs), questions

    def compute_attention(self, batch: Batch, passages: Tensor, questions: Tensor) -> Tensor:
        """Return [N, P, Q]."""
        return self._attend_to_question(batch, *self._project_inputs(batch, passages, questions))

    def _project_inputs(
        self, batch: Batch, passages: Tensor, questions: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        """Return the embeddings' cosines [N, P, Q], and both sides at `output_dim`."""
        with torch.no_grad():
            cosines = _multiply_pairs(
                batch, *(functional.normalize(side, dim=-1) for side in (passages, questions))
            )
        return (
            cosines.float(),
            self._project_side(passages, batch.passages),
            self._project_side(questions, batch.questions),
        )

    def _project_side(self, vectors: Tensor, windows: PaddedWindows) -> Tensor:
        flags = windows.flags[..., CAPITALIZED : STARTS_WORD + 1].to(vectors.dtype)
        return self.project_norm(self.project(self.dropout(vectors)) + self.project_flags(flags))

    def _attend_to_question(
        self, batch: Batch, cosines: Tensor, passages: Tensor, questions: Tensor
    ) -> Tensor:
        affinity = _multiply_pairs(
            batch, self.keys(passages).relu(), self.keys(questions).relu() * _KEY_SCALE
        )
        return apply_masked_softmax(affinity + self.sharpness * cosines, batch.questions.pair_mask[:, None])


def _multiply_pairs(batch: Batch, passages: Tensor, questions: Tensor) -> Tensor:
    """Map [S, P, dim] and [S, Q, dim] to each pair's dot products, [N, P, Q]."""
    return batch.passages.expand_to_pairs(passages) @ batch.questions.expand_to_pairs(questions).mT


def _get_text_mask(windows: PaddedWindows) -> Tensor:
    """Return [N, T], false on padding and on the two special tokens."""
    return functional.pad(windows.pair_mask[:, 2:], (1, 1))


def _compute_match_features(batch: Batch, cosines: Tensor) -> Tensor:
    """Return [N, P, 8]: how well each passage token, and its neighbourhood, matches the question."""
    passages, questions = batch.passages, batch.questions
    passage_mask = _get_text_mask(passages)[:, :, None]  # [N, P, 1]
    mask = passage_mask & _get_text_mask(questions)[:, None]  # [N, P, Q]
    equal = ((passages.ids[passages.rows, :, None] == questions.ids[questions.rows, None]) & mask).float()
    exact_match = equal.amax(2)
    rare_match = (equal / equal.sum(1, keepdim=True).clamp_min(1)).amax(2)
    max_cosine = _MAX_COSINE_SCALE * (cosines * mask).amax(2)
    soft_match = (apply_masked_softmax(_SOFT_MATCH_SHARPNESS * cosines, passage_mask, dim=1) * mask).sum(2)
    local = torch.stack([rare_match, soft_match], 1)  # [N, 2, P]
    averages = [
        _NEIGHBOURHOOD_SCALE * functional.avg_pool1d(local, size, 1, size // 2)
        for size in _NEIGHBOURHOOD_SIZES
    ]
    return torch.cat([exact_match[:, None], max_cosine[:, None], local, *averages], 1).mT
