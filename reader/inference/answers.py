"""The `Answer` that a reader returns, with its sentence and its location in a file."""

from copy import replace
from dataclasses import dataclass
from numbers import Real

from augmentation.sentences import find_enclosing_sentences
from embeddings.errors import InputError
from reader.documents.schema import Document

MIN_CONFIDENT_SCORE = 0.5
"""Below it, the terminal and the page offer a passage and not an answer."""


def check_min_score(min_score: float) -> None:
    if not isinstance(min_score, Real) or not 0 <= min_score <= 1:
        raise InputError(f"`min_score` must be a number from 0 to 1, not {min_score!r}")


@dataclass(frozen=True, slots=True)
class Answer:
    """A span of one document: `documents[document][start:end] == text`."""

    text: str
    start: int
    end: int
    score: float
    """From 0 to 1; for a calibrated model, the probability that the answer is correct."""
    document: int
    sentence: str
    """The sentence or sentences of the document that hold the span."""
    file: str | None = None
    page: int | None = None
    line: int | None = None
    section: str | None = None
    """The headings above the span, outermost first, joined by " > "."""


NO_ANSWER = Answer(text="", start=0, end=0, score=0.0, document=0, sentence="")


def create_answer(text: str, start: int, end: int, score: float, document: int = 0) -> Answer:
    sentence_start, sentence_end = find_enclosing_sentences(text, start, end)
    return Answer(text[start:end], start, end, score, document, text[sentence_start:sentence_end])


def locate_answer(answer: Answer, document: Document) -> Answer:
    """Add the answer's position in its file. A text with no name has none."""
    if document.name is None:
        return answer
    location = document.locate_offset(answer.start)
    return replace(
        answer, file=document.name, page=location.page, line=location.line, section=location.section
    )
