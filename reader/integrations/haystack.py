"""A Haystack component with the inputs and outputs of Haystack's own extractive reader."""

import math
import os

from embeddings.errors import require_extra
from reader import Answer, Reader

with require_extra("haystack"):
    from haystack import Document, ExtractedAnswer, component
    from haystack.utils import ComponentDevice


@component
class ExtractiveReader:
    """Extracts answers to a query from documents. Haystack serializes the attributes that `__init__` sets."""

    def __init__(
        self,
        model: str | os.PathLike[str] = "bundled",
        device: ComponentDevice | None = None,
        *,
        top_k: int = 20,
        score_threshold: float | None = None,
        no_answer: bool = True,
        numerics: str = "auto",
    ) -> None:
        self.model, self.device, self.numerics = os.fspath(model), device, numerics
        self.top_k, self.score_threshold, self.no_answer = top_k, score_threshold, no_answer
        self._reader: Reader | None = None

    def warm_up(self) -> None:
        """Load the model, once."""
        if self._reader is None:
            device = self.device.to_torch_str() if self.device else "auto"
            self._reader = Reader.load(self.model, self.numerics, device)

    @component.output_types(answers=list[ExtractedAnswer])
    def run(
        self,
        query: str,
        documents: list[Document],
        top_k: int | None = None,
        score_threshold: float | None = None,
        no_answer: bool | None = None,
    ) -> dict[str, list[ExtractedAnswer]]:
        """Return the answers, best first. An option that is None takes the constructor's value."""
        if not documents:
            return {"answers": []}
        self.warm_up()
        assert self._reader
        texts = [document.content or "" for document in documents]
        spans = self._reader.answer(query, texts, self.top_k if top_k is None else top_k, shortlist=None)
        answers = [_convert_answer(query, span, documents[span.document]) for span in spans]
        if self.no_answer if no_answer is None else no_answer:
            null_score = math.prod((1 - span.score for span in spans), start=1.0)
            answers.append(ExtractedAnswer(query=query, score=null_score))
        answers.sort(key=lambda answer: -answer.score)
        threshold = self.score_threshold if score_threshold is None else score_threshold
        return {"answers": [answer for answer in answers if answer.score >= (threshold or 0)]}


def _convert_answer(query: str, span: Answer, document: Document) -> ExtractedAnswer:
    meta = {}
    if isinstance(first_page := document.meta.get("page_number"), int):
        # Haystack's converters separate pages with form feeds.
        meta["answer_page_number"] = first_page + (document.content or "").count("\f", 0, span.start)
    return ExtractedAnswer(
        query=query,
        score=span.score,
        data=span.text,
        document=document,
        context=span.sentence,
        document_offset=ExtractedAnswer.Span(span.start, span.end),
        meta=meta,
    )
