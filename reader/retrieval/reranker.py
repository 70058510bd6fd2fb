"""A cross-encoder that scores how well a passage answers a question."""

from collections.abc import Sequence
from functools import cache
from itertools import accumulate, batched

import numpy as np
import torch
from safetensors import safe_open
from torch.nn import functional

from embeddings.encoders.bert import BertEncoder
from embeddings.hub import WEIGHTS_FILE, read_hub_config, report_damaged_file
from embeddings.numerics import Numerics
from reader.retrieval.models import RERANKER_MODEL, encode_texts

_MAX_QUESTION_TOKENS = 64
_WINDOW_TOKENS = 384
_WINDOW_OVERLAP = 64
_BATCH_SIZE = 16


class Reranker:
    """BERT's sequence classifier with one output, run without transformers."""

    def __init__(self, numerics: Numerics) -> None:
        path = RERANKER_MODEL.require_file(WEIGHTS_FILE)
        config = read_hub_config(RERANKER_MODEL.name, RERANKER_MODEL.revision)
        with report_damaged_file(RERANKER_MODEL.name), safe_open(path, "pt") as weights:
            self._tokenizer = RERANKER_MODEL.load_tokenizer()
            self._encoder = BertEncoder(path, config, [config["num_hidden_layers"]], numerics)
            self._pooler, self._classifier = (
                [weights.get_tensor(f"{name}.{part}") for part in ("weight", "bias")]
                for name in ("bert.pooler.dense", "classifier")
            )
        self._cls_token_id, self._sep_token_id = self._tokenizer.encode("").ids
        self._tokenizer.encode_special_tokens = True  # "[SEP]" in a user's text is text.

    def score_passages(self, question: str, texts: Sequence[str]) -> list[float]:
        """Return a logit for each text: about -11 if it is unrelated, and above 5 if it has the answer."""
        question_ids, *passage_ids = encode_texts(self._tokenizer, (question, *texts))
        prefix_ids = [self._cls_token_id, *question_ids[:_MAX_QUESTION_TOKENS], self._sep_token_id]
        windows = [
            (
                index,
                np.array(
                    [*prefix_ids, *ids[start : start + _WINDOW_TOKENS], self._sep_token_id], dtype=np.int32
                ),
            )
            for index, ids in enumerate(passage_ids)
            for start in range(0, max(1, len(ids) - _WINDOW_OVERLAP), _WINDOW_TOKENS - _WINDOW_OVERLAP)
        ]
        logits = np.full(len(texts), -np.inf)
        for batch in batched(windows, _BATCH_SIZE, strict=False):
            indices, sequences = zip(*batch, strict=True)
            np.maximum.at(logits, list(indices), self._score_sequences(sequences, len(prefix_ids)))
        return logits.tolist()

    @torch.no_grad()
    def _score_sequences(self, sequences: Sequence[np.ndarray], passage_start: int) -> np.ndarray:
        """Return [sequences]. The second segment of each starts at the token index `passage_start`."""
        hidden = self._encoder(sequences, [passage_start] * len(sequences))  # [all tokens, hidden]
        first_tokens = hidden[list(accumulate(map(len, sequences[:-1]), initial=0))].float().cpu()
        pooled = functional.linear(first_tokens, *self._pooler).tanh()
        return functional.linear(pooled, *self._classifier)[:, 0].numpy()


@cache
def load_reranker(numerics: Numerics) -> Reranker:
    return Reranker(numerics)
