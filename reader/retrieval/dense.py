"""Dense retrieval with static embeddings: a text's vector is the mean of its tokens' vectors."""

from collections.abc import Sequence
from functools import cache
from itertools import batched

import numpy as np
import tokenizers
from safetensors.numpy import load_file

from embeddings.hub import WEIGHTS_FILE, report_damaged_file
from reader.retrieval.models import DENSE_MODEL, encode_texts

_ENCODING_BATCH_SIZE = 1024


def embed_texts(texts: Sequence[str]) -> np.ndarray:
    """Return float32 unit vectors [texts, dimensions]. Each depends on its own text alone."""
    tokenizer, table = _load_dense_model()
    vectors = np.zeros((len(texts), table.shape[1]), dtype=np.float32)
    for indices in batched(range(len(texts)), _ENCODING_BATCH_SIZE, strict=False):
        token_ids = encode_texts(tokenizer, (texts[index] for index in indices))
        for index, ids in zip(indices, token_ids, strict=True):
            total = table[ids].sum(0)
            vectors[index] = total / max(np.linalg.norm(total), 1e-9)
    return vectors


@cache
def _load_dense_model() -> tuple[tokenizers.Tokenizer, np.ndarray]:
    """Return the tokenizer and the table [vocabulary, dimensions]."""
    with report_damaged_file(DENSE_MODEL.name):
        tokenizer = DENSE_MODEL.load_tokenizer()
        table = load_file(DENSE_MODEL.require_file(WEIGHTS_FILE))["embeddings"]
    return tokenizer, table
