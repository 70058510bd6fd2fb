"""The storage behind `Documents`: documents, their passages, and what retrieval searches."""

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, chain
from typing import Protocol

import numpy as np

from reader.documents.passages import Passage, create_passages
from reader.documents.schema import Document
lazy from reader.retrieval.bm25 import BM25Index
lazy from reader.retrieval.dense import embed_texts


class Corpus(Protocol):
    """Answering reads a few documents and passages by integer index, so they may load on demand.

    A corpus that holds what `MemoryCorpus` computes gives the same answers.
    """

    @property
    def documents(self) -> Sequence[Document]:
        """Only `text`, `name` and `locate_offset` are used, and only for the documents of answers."""

    @property
    def passages(self) -> Sequence[Passage]:
        """The passages of each document in turn."""

    @property
    def passage_starts(self) -> Sequence[int]:
        """The index of each document's first passage, then the passage count."""

    @property
    def bm25(self) -> BM25Index: ...

    @property
    def vectors(self) -> np.ndarray:
        """[passages, dimensions]"""


class MemoryCorpus:
    """A corpus that builds each retrieval index when it is first searched."""

    def __init__(self, documents: Sequence[Document]) -> None:
        passages_by_document = [create_passages(document) for document in documents]
        self.documents = documents
        self.passages: Sequence[Passage] = list(chain.from_iterable(passages_by_document))
        self.passage_starts = [0, *accumulate(map(len, passages_by_document))]

    @cached_property
    def bm25(self) -> BM25Index:
        return BM25Index([passage.text for passage in self.passages])

    @cached_property
    def vectors(self) -> np.ndarray:
        return embed_texts([passage.text for passage in self.passages])
