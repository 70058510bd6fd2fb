"""Selecting the passages to read for a question."""

from collections.abc import Sequence
from typing import NamedTuple

from reader.asking.documents import Documents
from reader.asking.question_forms import is_latin_script
from reader.retrieval.scoring import Hit, compute_prior, create_hit
lazy from reader.retrieval.retriever import create_shortlist, rerank_passages, rerank_until_confident

PRIMARY_PASSAGE_COUNT = 4
"""The number of top reranked passages from which the first answer is selected."""


class Query(NamedTuple):
    """A question and the documents to ask it of."""

    question: str
    documents: Documents


class Selection(NamedTuple):
    """Passages whose spans are ranked together."""

    query: Query
    passage_indices: Sequence[int]
    hits: Sequence[Hit] = ()
    """One for each passage, best first, if retrieval selected them."""


def select_passages(query: Query, shortlist: int | None, top_k: int) -> list[Selection]:
    """Return the passages for the first answer, then any more that `top_k` answers need.

    The two selections are ranked separately, so that `top_k` does not change the first answer.
    """
    question, documents = query
    corpus, passage_range, numerics = documents.corpus, documents.passage_range, documents.model.numerics
    if shortlist is None or len(passage_range) <= shortlist:
        return [Selection(query, passage_range)]
    if not is_latin_script(question):
        return [
            Selection(query, create_shortlist(corpus, passage_range, question, shortlist, use_dense=False))
        ]

    def create_hits(logits: dict[int, float]) -> list[Hit]:
        return [
            create_hit(index, corpus.passages[index].text, question, logit) for index, logit in logits.items()
        ]

    indices = create_shortlist(corpus, passage_range, question, shortlist)
    hits = create_hits(rerank_until_confident(corpus, indices, question, numerics))
    hits.sort(key=compute_prior, reverse=True)
    others = hits[PRIMARY_PASSAGE_COUNT:] + create_hits(
        rerank_passages(corpus, indices[len(hits) : top_k], question, numerics)
    )
    others.sort(key=compute_prior, reverse=True)
    groups = (hits[:PRIMARY_PASSAGE_COUNT], others[: max(0, top_k - PRIMARY_PASSAGE_COUNT)])
    return [Selection(query, [hit.passage_index for hit in group], group) for group in groups if group]
