"""The alignment between a passage's tokens and a question's, for inspection."""

from typing import NamedTuple

import numpy as np
import torch

from embeddings.errors import InputError
from reader.inference.predictor import Predictor
from reader.models.batches import Pair, collate_pairs
from reader.models.bilstm import BiLSTMReader
from reader.models.model import Model


class Attention(NamedTuple):
    """The Context2Query attention of one question and passage."""

    passage_tokens: list[str]
    question_tokens: list[str]
    """With the two special tokens, which a passage token may attend to as well."""
    weights: np.ndarray
    """[passage tokens, question tokens]; each row sums to 1"""


def compute_attention(model: Model, question: str, context: str) -> Attention:
    network = model.network.eval()
    if not isinstance(network, BiLSTMReader) or model.config.alignment == "none":
        raise InputError('this model has no alignment to show; use a BiLSTM with `alignment` "attention"')
    ((question_window, windows, *_),) = Predictor(model).create_requests([question], [context])
    tokenizer = network.embedding.tokenizer
    passage_tokens, weights = [], [np.zeros((0, len(question_window)), dtype=np.float32)]
    for index, window in enumerate(windows):
        features = model.get_features([question_window, window], None)
        batch = collate_pairs([Pair(question_window, window)], features, model.numerics.device)
        with torch.no_grad(), model.numerics.enable_autocast():
            attention = network.compute_attention(batch)[0].float().cpu().numpy()
        new_tokens = slice(1 + (model.config.stride if index else 0), len(window) - 1)
        passage_tokens += tokenizer.get_token_texts(
            context, window.ids[new_tokens], window.offsets[new_tokens]
        )
        weights.append(attention[new_tokens, : len(question_window)])
    stacked = np.concatenate(weights)
    question_tokens = tokenizer.get_token_texts(question, question_window.ids, question_window.offsets)
    return Attention(passage_tokens, question_tokens, stacked / stacked.sum(1, keepdims=True))  # bf16 rounds.
