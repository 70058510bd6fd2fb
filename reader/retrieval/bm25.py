"""Lexical retrieval with BM25."""

import json
import re
import unicodedata
from collections.abc import Sequence
from typing import Any, Self

import bm25s
import numpy as np
import Stemmer
from safetensors.numpy import load, save

_UNSEGMENTED_SCRIPTS = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff"  # Thai, kana, Han: one term per character.
_TERM_PATTERN = rf"[^\W_{_UNSEGMENTED_SCRIPTS}]+|[{_UNSEGMENTED_SCRIPTS}]"
_ACCENTS = re.compile("[\u0300-\u036f\u00ad]")  # With the soft hyphen.
_MATRIX_ARRAYS = ("data", "indices", "indptr")  # Of the sparse matrix [passages, terms].


class BM25Index:
    """Ranks passages by the stemmed words that they share with a question."""

    def __init__(self, passages: Sequence[str]) -> None:
        self._passage_count = len(passages)
        self._bm25 = None
        corpus = _tokenize_texts(passages, return_ids=True)
        if corpus.vocab:
            self._bm25 = bm25s.BM25()
            self._bm25.index(corpus, show_progress=False)

    def compute_scores(self, question: str) -> np.ndarray:
        """Return the score of each passage: [passages]."""
        if self._bm25 is None:
            return np.zeros(self._passage_count, dtype=np.float32)
        (terms,) = _tokenize_texts([question], return_ids=False)
        return self._bm25.get_scores_from_ids(self._bm25.get_tokens_ids(terms))

    def serialize_bytes(self) -> bytes:
        """Return a safetensors file. `BM25.save` would need a directory, outside the index's transaction."""
        header = json.dumps([self._passage_count, self._bm25 and self._bm25.vocab_dict])
        arrays = {name: self._bm25.scores[name] for name in _MATRIX_ARRAYS} if self._bm25 else {}
        return save({"header": np.frombuffer(header.encode(), dtype=np.uint8), **arrays})

    @classmethod
    def parse_bytes(cls, serialized: bytes) -> Self:
        index, arrays = cls([]), load(serialized)
        index._passage_count, vocabulary = json.loads(arrays.pop("header").tobytes())
        if vocabulary:
            index._bm25 = bm25s.BM25()
            index._bm25.scores = arrays | {"num_docs": index._passage_count}
            index._bm25.vocab_dict, index._bm25.nonoccurrence_array = vocabulary, None
        return index


def _tokenize_texts(texts: Sequence[str], *, return_ids: bool) -> Any:
    return bm25s.tokenize(
        [_strip_accents(text) for text in texts],
        token_pattern=_TERM_PATTERN,
        # The longer list has "what" and "who", which are rare in passages and would get a high IDF.
        stopwords="en_plus",
        stemmer=Stemmer.Stemmer("english"),  # One for each call, as threads cannot share a stemmer.
        return_ids=return_ids,
        show_progress=False,
    )


def _strip_accents(text: str) -> str:
    """Remove combining accents, and decompose compatibility characters such as ligatures."""
    return text if text.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
