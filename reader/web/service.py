"""Request reading, limit checks and inference, for the routes of both the API and the page."""

from collections.abc import Sequence
from functools import lru_cache

from flask import abort, request

from embeddings.errors import InputError
from reader.asking.checks import check_question
from reader.asking.question_forms import complete_question
from reader.documents.markup import normalize_letters
from reader.documents.schema import Document
from reader.inference.answers import Answer
from reader.web.batching import QuestionBatcher
from reader.web.collection import Collection
lazy from reader.asking.api import Reader, Texts
lazy from reader.asking.documents import Documents
lazy from reader.models.windows import MAX_QUESTION_TOKENS

MAX_REQUEST_BYTES = 50_000_000
MAX_CHARACTERS = 10_000_000
"""For all the documents that come with one question."""
PREPARED_CACHE_SIZE = 4
"""The number of document sets that stay prepared in memory: enough for a few browser tabs."""
MIN_PREPARED_CHARACTERS = 4000
"""Smaller sets are embedded together with the rest of their batch, and do not evict larger ones."""


class AnswerService:
    """Answers the questions of concurrent requests with one reader."""

    def __init__(self, reader: Reader, shortlist: int | None, collection: Collection | None = None) -> None:
        self.collection, self._reader, self._shortlist = collection, reader, shortlist
        self._batcher = QuestionBatcher(reader, shortlist)
        self._prepare_cached = lru_cache(PREPARED_CACHE_SIZE)(lambda items: reader.prepare(items, lazy=True))

    def close(self) -> None:
        self._batcher.close()

    def warm_up(self) -> None:
        """Load the models and build the retrieval indices, so that a failure is reported at start-up."""
        question, texts = "What is ready?", ["The server is ready.", "The page is open."]
        # Retrieval, which runs on more passages than the shortlist, is always followed by the rescorer.
        self._reader.answer(question, texts, shortlist=self._shortlist and 1)
        if self.collection and self._shortlist:
            self._reader.answer(question, self.collection.get_documents(), shortlist=self._shortlist)

    def get_collection_documents(self) -> Documents:
        if not self.collection:
            raise InputError("`documents` is missing; send some, or start the server with a PATH or --index")
        return self.collection.get_documents()

    def prepare_documents(self, documents: Sequence[Document]) -> Texts:
        if check_character_count([document.text for document in documents]) < MIN_PREPARED_CHARACTERS:
            return documents
        return self._prepare_cached(tuple(documents))

    def check_question(self, question: str) -> None:
        """Count the tokens of the longest form in which the model may read the question."""
        check_question(question)
        completed = complete_question(normalize_letters(question).text)
        (tokens,) = self._reader.model.window_splitter.tokenizer.tokenize_texts([completed])
        if len(tokens.ids) > MAX_QUESTION_TOKENS:
            raise InputError(
                f"the question has {len(tokens.ids)} tokens, over the limit of {MAX_QUESTION_TOKENS}; "
                "shorten it"
            )

    def answer_question(self, question: str, documents: Texts, top_k: int) -> list[Answer]:
        """Raise `CancelledError` if the current request's client disconnects first."""
        is_disconnected = request.environ.get("waitress.client_disconnected", lambda: False)
        return self._batcher.submit_question(question, documents, top_k, is_disconnected).result()


def check_character_count(texts: Sequence[str]) -> int:
    """Return the total length of `texts`, which must be within the limit."""
    if (character_count := sum(map(len, texts))) > MAX_CHARACTERS:
        raise InputError(
            f"the documents have {character_count:,} characters, over the limit of {MAX_CHARACTERS:,}; "
            "send fewer, or start the server on their files"
        )
    return character_count


def read_request_body(content_type: str = "application/json") -> bytes:
    """Require a content type that a cross-origin page cannot send without a CORS preflight."""
    if request.mimetype != content_type:
        abort(415, f"the Content-Type header must be {content_type}")
    return request.get_data()
