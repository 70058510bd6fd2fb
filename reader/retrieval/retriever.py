"""Selecting the passages to read: BM25 and dense vectors make a shortlist, which a reranker scores."""

from collections.abc import Sequence

import numpy as np

from embeddings.numerics import Numerics
from reader.retrieval.corpus import Corpus
from reader.retrieval.dense import embed_texts
from reader.retrieval.reranker import load_reranker

_DENSE_WEIGHT = 2.0
"""Of the cosine, against the BM25 score as a fraction of the best."""
_RERANKING_BATCH_SIZE = 8
_CONFIDENT_LOGIT = 3.0
"""After a passage with this reranker logit, a later one in the shortlist rarely has the answer."""


def create_shortlist(
    corpus: Corpus, passage_range: range, question: str, count: int, *, use_dense: bool = True
) -> list[int]:
    """Return the best `count` passage indices in `passage_range`, best first; ties keep their order."""
    rows = slice(passage_range.start, passage_range.stop)
    scores = corpus.bm25.compute_scores(question)[rows]
    if use_dense:
        cosines = corpus.vectors[rows] @ embed_texts([question])[0]
        scores = scores / (scores.max() or 1) + _DENSE_WEIGHT * cosines
    return [passage_range[index] for index in np.argsort(-scores, kind="stable")[:count]]


def rerank_passages(
    corpus: Corpus, indices: Sequence[int], question: str, numerics: Numerics
) -> dict[int, float]:
    """Return the reranker's logit for each passage."""
    texts = [corpus.passages[index].text for index in indices]
    return dict(zip(indices, load_reranker(numerics).score_passages(question, texts), strict=True))


def rerank_until_confident(
    corpus: Corpus, shortlist: Sequence[int], question: str, numerics: Numerics
) -> dict[int, float]:
    """Return the logits of a prefix of `shortlist`, which grows until it has a clearly relevant passage."""
    logits: dict[int, float] = {}
    for start in range(0, len(shortlist), _RERANKING_BATCH_SIZE):
        logits |= rerank_passages(
            corpus, shortlist[start : start + _RERANKING_BATCH_SIZE], question, numerics
        )
        if max(logits.values()) >= _CONFIDENT_LOGIT:
            break
    return logits
