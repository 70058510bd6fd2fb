"""The paper's passage BiLSTM, without building its wide input.

The input product W [p; a] equals W_p p + attention (W_a q). The first term serves all of a passage's
questions, and the second passes through a question's few tokens.

N: pairs; S: distinct windows; P: passage tokens; Q: question tokens.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from reader.models.batches import Batch, PaddedWindows
from reader.models.layers import MASKED_LOGIT, BiLSTM


def get_min_factored_dim() -> int:
    """With narrower embeddings, stepping through the tokens in Python costs what the smaller products save.

    A product is slower in fp32 than in bf16, so it saves more.
    """
    return 512 if torch.is_autocast_enabled("cpu") else 256


def run_factored_bilstm(
    bilstm: BiLSTM, batch: Batch, passages: Tensor, questions: Tensor, attention: Tensor
) -> Tensor:
    """Map vectors [S, P, dim] and [S, Q, dim], and attention [N, P, Q], to [N, P, 2 * hidden]."""
    passage_tokens, question_tokens = passages[batch.passages.mask], questions[batch.questions.mask]

    def run_direction(lstm: nn.LSTM, direction: int) -> Tensor:
        input_weight, state_weight, input_bias, state_bias = lstm.parameters()
        passage_weight, question_weight = input_weight.chunk(2, 1)
        passage_gates = functional.linear(passage_tokens, passage_weight, input_bias + state_bias)
        question_gates = functional.linear(question_tokens, question_weight)
        # Mask the gate pre-activations at padded positions, so the reverse LSTM starts from a zero state.
        gates = _scatter_tokens(batch.passages, passage_gates, MASKED_LOGIT)  # [N, P, 4 * hidden]
        gates.baddbmm_(attention.to(gates.dtype), _scatter_tokens(batch.questions, question_gates, 0))
        return _run_recurrence(gates, state_weight, direction)

    return torch.cat([run_direction(bilstm.forwards, 1), run_direction(bilstm.backwards, -1)], -1)


def _scatter_tokens(windows: PaddedWindows, values: Tensor, padding_value: float) -> Tensor:
    """Map the values of the windows' real tokens, [tokens, dim], to [N, T, dim]."""
    indices = windows.mask.flatten().cumsum(0).view_as(windows.mask) * windows.mask  # [S, T], 0 on padding
    table = functional.pad(values, (0, 0, 1, 0), value=padding_value)  # [1 + tokens, dim]
    return functional.embedding(indices[windows.rows], table, padding_idx=0)


def _run_recurrence(gates: Tensor, state_weight: Tensor, direction: int) -> Tensor:
    """Run nn.LSTM's recurrence, from the input's part of the gates, [N, P, 4 * hidden], to [N, P, hidden]."""
    state = cell = gates.new_zeros(len(gates), state_weight.shape[1])
    states = []
    # Autocast casts `state_weight` at each step. Casting it once would sum its gradient in bf16.
    for step_gates in gates.unbind(1)[::direction]:
        input_gate, forget_gate, candidate, output_gate = (
            step_gates.addmm(state, state_weight.T).float().chunk(4, 1)
        )
        cell = forget_gate.sigmoid() * cell + input_gate.sigmoid() * candidate.tanh()
        state = (output_gate.sigmoid() * cell.tanh()).to(gates.dtype)
        states.append(state)
    return torch.stack(states[::direction], 1)
