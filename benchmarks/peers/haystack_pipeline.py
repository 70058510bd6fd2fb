"""Question answering over a directory in Haystack, with the settings of its tutorials.

"Preprocessing Different File Types" gives the cleaner, the splitter and the embedding model. Haystack's
examples of extractive question answering retrieve three passages, some with BM25 and some with embeddings.
"""

from pathlib import Path

from haystack import Pipeline
from haystack.components.converters import MultiFileConverter, TextFileToDocument
from haystack.components.preprocessors import DocumentCleaner, DocumentSplitter
from haystack.components.retrievers.in_memory import InMemoryBM25Retriever, InMemoryEmbeddingRetriever
from haystack.document_stores.in_memory import InMemoryDocumentStore
from haystack.document_stores.types import DuplicatePolicy
from haystack_integrations.components.embedders.sentence_transformers import (
    SentenceTransformersDocumentEmbedder,
    SentenceTransformersTextEmbedder,
)
from haystack_integrations.components.readers.transformers import TransformersExtractiveReader


class HaystackPipeline:
    """Retrieves `top_k` passages with the model in `embedder_directory`, or with BM25 if that is None."""

    def __init__(self, reader_directory: str, embedder_directory: str | None, top_k: int) -> None:
        self.store, self.embedder_directory = InMemoryDocumentStore(), embedder_directory
        self.pipeline = Pipeline()
        if embedder_directory:
            embedder = SentenceTransformersTextEmbedder(model=embedder_directory, progress_bar=False)
            self.pipeline.add_component("embedder", embedder)
            self.pipeline.add_component("retriever", InMemoryEmbeddingRetriever(self.store, top_k=top_k))
            self.pipeline.connect("embedder.embedding", "retriever.query_embedding")
        else:
            self.pipeline.add_component("retriever", InMemoryBM25Retriever(self.store, top_k=top_k))
        self.pipeline.add_component("reader", TransformersExtractiveReader(model=reader_directory, top_k=1))
        self.pipeline.connect("retriever.documents", "reader.documents")
        self.pipeline.warm_up()

    def index_directory(self, directory: str) -> int:
        """Return the number of passages. A file that has no converter, such as .rst, is read as text."""
        converted = MultiFileConverter().run(sources=sorted(filter(Path.is_file, Path(directory).rglob("*"))))
        as_text = TextFileToDocument().run(sources=converted.get("unclassified", []))
        documents = DocumentCleaner().run([*converted.get("documents", []), *as_text["documents"]])[
            "documents"
        ]
        splitter = DocumentSplitter(split_by="word", split_length=150, split_overlap=50)
        passages = splitter.run(documents)["documents"]
        if self.embedder_directory:
            passages = SentenceTransformersDocumentEmbedder(model=self.embedder_directory).run(passages)[
                "documents"
            ]
        return self.store.write_documents(passages, DuplicatePolicy.SKIP)

    def answer_question(self, question: str) -> tuple[str, float]:
        """Return the best span and its score. With one span, "no answer" outranks it below 0.5."""
        query = (
            {"embedder": {"text": question}}
            if self.embedder_directory
            else {"retriever": {"query": question}}
        )
        answers = self.pipeline.run(query | {"reader": {"query": question}})["reader"]["answers"]
        return next(((answer.data, answer.score) for answer in answers if answer.data), ("", 0.0))
