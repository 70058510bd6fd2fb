"""The DrQA-style reader. Its attributes' names are the keys of stored weights.

N: pairs; P: passage tokens; Q: question tokens; S: distinct windows.
"""

from typing import cast

from torch import Tensor, nn

from embeddings.base import Embedding
from reader.models.attention import ConcatenatedAlignment, ProjectedAlignment
from reader.models.batches import Batch
from reader.models.config import ModelConfig
from reader.models.factored_lstm import get_min_factored_dim, run_factored_bilstm
from reader.models.layers import MASKED_LOGIT, AttentionFusionLayer, BilinearSpanHead, BiLSTM, SequenceDropout

_PROJECTION_DIM = 256


class BiLSTMReader(nn.Module):
    """Aligns the question to the passage, reads each with a BiLSTM, and scores starts and ends."""

    def __init__(self, embedding: Embedding, config: ModelConfig, dropout: float) -> None:
        super().__init__()
        hidden, use_attention = config.hidden, config.alignment == "attention"
        self.embedding = embedding
        self.alignment: ConcatenatedAlignment | ProjectedAlignment = (
            ConcatenatedAlignment(embedding.embedding_dim, use_attention=use_attention)
            if config.passage_input == "concatenated"
            else ProjectedAlignment(
                embedding.embedding_dim,
                _PROJECTION_DIM,
                dropout,
                use_attention=use_attention,
                use_matches=config.match_features,
            )
        )
        self.dropout = SequenceDropout(dropout)
        self.question_lstm = BiLSTM(self.alignment.question_dim, hidden)
        self.passage_lstms = nn.ModuleList(
            BiLSTM(self.alignment.passage_dim, hidden) for _ in range(config.depth)
        )
        self.revisits = nn.ModuleList(
            AttentionFusionLayer(_PROJECTION_DIM, 2 * hidden) for _ in range(config.depth - 1)
        )
        pooling_heads = 0 if config.question_pooling == "mean" else 1 if config.shared_pooling else 2
        self.pointer = BilinearSpanHead(2 * hidden, pooling_heads)

    def forward(self, batch: Batch) -> Tensor:
        """Return start and end logits [N, 2, P], with MASKED_LOGIT on padding."""
        passages, questions = self._encode_pairs(batch, *self._embed_batch(batch))
        queries = self.pointer.compute_queries(questions, batch.questions.mask)
        # Dropping a dimension of the query drops it from every token of the passage, at no cost.
        queries = self.dropout(batch.questions.expand_to_pairs(queries))
        return self.pointer(passages, queries).where(batch.passages.pair_mask[:, None], MASKED_LOGIT)

    def compute_attention(self, batch: Batch) -> Tensor:
        """Return the Context2Query weights, [N, P, Q]."""
        return self.alignment.compute_attention(batch, *self._embed_batch(batch))

    def _embed_batch(self, batch: Batch) -> list[Tensor]:
        return [
            self.embedding.embed_tokens(side.ids, side.features) for side in (batch.passages, batch.questions)
        ]

    def _encode_pairs(self, batch: Batch, passages: Tensor, questions: Tensor) -> tuple[Tensor, Tensor]:
        """Map each window's vectors to [N, P, 2 * hidden] and [S, Q, 2 * hidden]."""
        question_batch = batch.questions
        if self._should_factor_input(passages):
            attention = self.alignment.compute_attention(batch, passages, questions)
            passages = run_factored_bilstm(
                cast(BiLSTM, self.passage_lstms[0]), batch, passages, questions, attention
            )
            return passages, self.question_lstm(questions, question_batch.mask)
        mask = batch.passages.pair_mask
        inputs, questions = self.alignment(batch, passages, questions)
        questions = self.dropout(self.question_lstm(self.dropout(questions), question_batch.mask))
        passages = self.passage_lstms[0](self.dropout(inputs), mask)
        for index, fusion in enumerate(self.revisits, 1):
            inputs = fusion(
                inputs,
                self.dropout(passages),
                mask,
                question_batch.expand_to_pairs(questions),
                question_batch.pair_mask,
            )
            passages = self.passage_lstms[index](self.dropout(inputs), mask)
        return passages, questions

    def _should_factor_input(self, passages: Tensor) -> bool:
        """Only a CPU with training's large batches gains, and dropout needs the concatenated input."""
        is_concatenated = isinstance(self.alignment, ConcatenatedAlignment) and self.alignment.use_attention
        is_wide = self.embedding.embedding_dim >= get_min_factored_dim()
        return is_concatenated and is_wide and self.training and passages.is_cpu and not self.dropout.p
