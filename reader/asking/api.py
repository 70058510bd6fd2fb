"""The Python API."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from copy import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import torch

from embeddings.errors import InputError
from embeddings.numerics import select_numerics
from reader.asking.answering import answer_queries
from reader.asking.checks import DEFAULT_SHORTLIST_SIZE, check_options, check_question
from reader.asking.documents import MAX_RESIDENT_TOKENS, Documents, WindowCache
from reader.asking.selection import Query, select_passages
from reader.asking.sources import Source, list_sources, load_sources
from reader.data.schema import Example
from reader.inference.answers import Answer
from reader.inference.attention import Attention, compute_attention
from reader.inference.predictor import Predictor
from reader.models.directory import read_fingerprints
from reader.models.model import Model
from reader.models.serialization import load_model
from reader.retrieval.corpus import Corpus, MemoryCorpus
from reader.utils.feature_cache import open_feature_cache
lazy from reader.retrieval.index.corpus import open_index

type Texts = Source | Iterable[Source] | Documents


class Reader:
    """Answers questions with spans of the texts that it is given."""

    def __init__(self, model: Model, source: str | None = None) -> None:
        self.model, self._source = model, source

    @classmethod
    def load(
        cls,
        model: str | os.PathLike[str] = "bundled",
        numerics: str = "auto",
        device: str | int | torch.device = "auto",
        *,
        max_answer_tokens: int | None = None,
        rescore: bool | None = None,
    ) -> Self:
        """Load the bundled model, a run's directory, or a question-answering model from the hub.

        By default the model's rescorer is used, if it has one; `rescore=False` turns it off.
        """
        loaded = load_model(os.fspath(model), select_numerics(numerics, device))
        if rescore and not loaded.config.rescorer:
            raise InputError(f"{model} has no rescorer; drop `rescore`, or train with `rescorer`")
        if rescore is False:
            loaded.config = replace(loaded.config, rescorer=None)
        loaded.optimize_for_inference()
        if max_answer_tokens is not None:
            loaded.config = replace(loaded.config, max_answer_tokens=max_answer_tokens)
        return cls(loaded, os.fspath(model))

    @cached_property
    def training_fingerprints(self) -> frozenset[str]:
        """The fingerprints of the passages that the model has trained on; empty if they are unknown."""
        return read_fingerprints(self._source) if self._source else frozenset()

    def prepare(self, texts: Texts, cache: bool = False, *, lazy: bool = False) -> Documents:
        """Parse, index and embed texts, files or directories once, for many questions.

        With `lazy`, a passage is embedded when it is first read. With `cache`, it is also embedded then,
        but its features are kept on disk and not in memory.
        """
        corpus = (
            texts.corpus if isinstance(texts, Documents) else MemoryCorpus(load_sources(list_sources(texts)))
        )
        if cache:
            return Documents(corpus, self.model, cache=open_feature_cache())
        if lazy:
            return self.open_corpus(corpus)
        prepared = Documents(corpus, self.model, memory=WindowCache())
        prepared.get_windows(prepared.passage_range)
        # This builds retrieval's indices and loads its models. A caller that reads every passage needs
        # neither, so a failed download is left to the first question that does.
        with suppress(OSError):
            select_passages(Query("?", prepared), DEFAULT_SHORTLIST_SIZE, top_k=1)
        return prepared

    def open_corpus(self, corpus: Corpus, *, keep_features: bool = True) -> Documents:
        """Return documents over any storage. Passages are embedded when read, in bounded memory."""
        return Documents(
            corpus, self.model, memory=WindowCache(MAX_RESIDENT_TOKENS) if keep_features else None
        )

    def open_index(self, directory: str | os.PathLike[str]) -> Documents:
        """Return the documents that `reader index` stored, as of its last finished update."""
        return self.open_corpus(open_index(Path(directory)))

    def answer(
        self,
        question: str,
        documents: Texts,
        top_k: int = 1,
        min_score: float = 0.0,
        shortlist: int | None = DEFAULT_SHORTLIST_SIZE,
    ) -> list[Answer]:
        """Return up to `top_k` answers that do not overlap, best first.

        Of more than `shortlist` passages, retrieval selects that many, and the most relevant of them are
        read. None reads them all.
        """
        return self.answer_many([(question, documents)], top_k, min_score, shortlist)[0]

    def answer_many(
        self,
        pairs: Iterable[tuple[str, Texts]],
        top_k: int = 1,
        min_score: float = 0.0,
        shortlist: int | None = DEFAULT_SHORTLIST_SIZE,
    ) -> list[list[Answer]]:
        """Answer each (question, documents), in batches. A text that questions share is embedded once."""
        check_options(top_k, min_score, shortlist)
        return answer_queries(self.model, list(self._create_queries(pairs)), top_k, min_score, shortlist)

    def predict(self, examples: Sequence[Example], min_score: float = 0.0) -> dict[str, Answer]:
        """Return the best span of each example by id, with empty text if it scores below `min_score`."""
        check_options(1, min_score)
        predictor = Predictor(self.model, open_feature_cache())
        contexts = [example.context for example in examples]
        requests = predictor.create_requests([example.question for example in examples], contexts)
        answers = predictor.predict_answers(requests, contexts, min_score)
        return {example.id: answer for example, answer in zip(examples, answers, strict=True)}

    def compute_attention(self, question: str, context: str) -> Attention:
        """Return the passage's tokens, the question's tokens, and the weights [passage, question]."""
        check_question(question)
        if not isinstance(context, str):
            raise InputError(f"`context` is {type(context).__name__}; pass the passage's text as a str")
        return compute_attention(self.model, question, context)

    def _create_queries(self, pairs: Iterable[tuple[str, Texts]]) -> Iterator[Query]:
        documents_by_sources: dict[tuple[Source, ...], Documents] = {}
        # An iterator can be consumed only once.
        sources_by_iterator: dict[Iterator[Source], tuple[Source, ...]] = {}
        for question, documents in pairs:
            check_question(question)
            if not isinstance(documents, Documents):
                sources = list_sources(documents)
                if isinstance(documents, Iterator):
                    sources = sources_by_iterator.setdefault(documents, sources)
                if sources not in documents_by_sources:
                    documents_by_sources[sources] = Documents(MemoryCorpus(load_sources(sources)), self.model)
                documents = documents_by_sources[sources]
            if documents.model is not self.model:
                raise InputError("`documents` were prepared by another reader; call prepare on this one")
            yield Query(question, documents)
