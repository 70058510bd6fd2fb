"""Layers of the BiLSTM reader. Their attributes' names are the keys of stored weights.

N: sequences; T: tokens. Masks are false on padding.
"""

from contextvars import ContextVar
from typing import Any

import torch
from torch import Tensor, nn

MASKED_LOGIT = -1e4
"""A logit that softmax turns into exactly zero, while sums of it stay finite."""

DROPOUT_GENERATOR: ContextVar[torch.Generator | None] = ContextVar("dropout_generator", default=None)
"""Replaces the global generator, from which concurrent passes would draw in no fixed order."""


def apply_masked_softmax(logits: Tensor, mask: Tensor, dim: int = -1) -> Tensor:
    return logits.where(mask, MASKED_LOGIT).softmax(dim)


class SequenceDropout(nn.Dropout):
    """Drops the same dimensions of [N, T, dim] at every token of a sequence."""

    def forward(self, sequences: Tensor) -> Tensor:
        if not self.training or not self.p:
            return sequences
        mask = torch.empty_like(sequences[:, :1]).bernoulli_(1 - self.p, generator=DROPOUT_GENERATOR.get())
        return sequences * mask.div_(1 - self.p)


class _Reverse(torch.autograd.Function):
    """Reorders the rows of [T, N, dim] by a permutation that is its own inverse and gradient."""

    @staticmethod
    def forward(context: Any, sequences: Tensor, order: Tensor) -> Tensor:
        context.order = order
        return sequences.flatten(0, 1).index_select(0, order).view(sequences.shape)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, None]:
        return _Reverse.apply(gradient, context.order), None


class BiLSTM(nn.Module):
    """Two one-way LSTMs, the second over each sequence reversed within its own length.

    Padding then comes last for both and reaches no real token. Packed sequences give the same result,
    but miss oneDNN's kernels.
    """

    def __init__(self, dim: int, hidden: int) -> None:
        super().__init__()
        self.forwards = nn.LSTM(dim, hidden)
        self.backwards = nn.LSTM(dim, hidden)

    def forward(self, sequences: Tensor, mask: Tensor) -> Tensor:
        """Map [N, T, dim] to [N, T, 2 * hidden]."""
        count, length = mask.shape
        steps = torch.arange(length, device=mask.device)[:, None]
        mirrored = torch.where(mask.T, mask.sum(1) - 1 - steps, steps)  # [T, N]
        order = (mirrored * count + torch.arange(count, device=mask.device)).flatten()
        # On a GPU, autocast would run cuDNN in fp16, whose small gradients underflow.
        dtype = sequences.dtype if sequences.is_cpu else next(self.parameters()).dtype
        time_major = sequences.transpose(0, 1).contiguous().to(dtype)
        with torch.autocast("cuda", enabled=False):
            forward_states = self.forwards(time_major)[0]
            backward_states = _Reverse.apply(self.backwards(_Reverse.apply(time_major, order))[0], order)
        return torch.cat([forward_states.transpose(0, 1), backward_states.transpose(0, 1)], -1).to(
            sequences.dtype
        )


class BilinearSpanHead(nn.Module):
    """Pools the question, then scores each passage token against it bilinearly."""

    def __init__(self, dim: int, pooling_heads: int) -> None:
        """With two heads the start and the end pool separately; with none, the question is averaged."""
        super().__init__()
        self.pooling = nn.Linear(dim, pooling_heads, bias=False) if pooling_heads else None
        self.start = nn.Linear(dim, dim)
        self.end = nn.Linear(dim, dim)

    def compute_queries(self, question: Tensor, mask: Tensor) -> Tensor:
        """Map [N, T, dim] to [N, 2, dim]: the vectors whose products with a token are its two logits."""
        logits = self.pooling(question) if self.pooling else torch.zeros_like(question[..., :1])
        pooled = apply_masked_softmax(logits.mT, mask[:, None]) @ question  # [N, heads, dim]
        return torch.stack([self.start(pooled[:, 0]), self.end(pooled[:, -1])], 1)

    def forward(self, passage: Tensor, queries: Tensor) -> Tensor:
        """Map [N, T, dim] and [N, 2, dim] to logits [N, 2, T]."""
        if self.training:
            # With `passage` transposed, its gradient would be too, which an LSTM reads slowly.
            return (passage @ queries.mT).mT.float()
        # bf16 would round logits so coarsely that rival spans tie.
        with torch.autocast(passage.device.type, enabled=False):
            return queries.float() @ passage.float().mT


class AttentionFusionLayer(nn.Module):
    """Lets each token of an encoded passage attend to the question and to the passage itself."""

    def __init__(self, dim: int, lstm_dim: int, key_dim: int = 64) -> None:
        super().__init__()
        self.passage = nn.Linear(lstm_dim, dim)
        self.question = nn.Linear(lstm_dim, dim)
        self.passage_keys = nn.Linear(dim, 3 * key_dim)
        self.question_keys = nn.Linear(dim, key_dim)
        self.fuse = nn.Linear(3 * dim, dim)
        self.norm = nn.LayerNorm(dim)
        self.scale = key_dim**-0.5

    def forward(
        self, inputs: Tensor, passage: Tensor, mask: Tensor, question: Tensor, question_mask: Tensor
    ) -> Tensor:
        """Map a BiLSTM's input [N, T, dim] and outputs [N, T, lstm_dim], to the next one's input."""
        passage, question = self.passage(passage), self.question(question)
        to_question, to_passage, keys = self.passage_keys(passage).chunk(3, -1)
        question_summary = (
            apply_masked_softmax(
                to_question @ (self.question_keys(question) * self.scale).mT, question_mask[:, None]
            )
            @ question
        )
        passage_summary = apply_masked_softmax(to_passage @ (keys * self.scale).mT, mask[:, None]) @ passage
        return self.norm(
            inputs
            + passage
            + self.fuse(
                torch.cat([question_summary * passage, passage_summary, passage_summary * passage], -1)
            )
        )
