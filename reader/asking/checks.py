"""Validation of a question and its options. Imports no torch, so that commands fail fast."""

from numbers import Integral
from typing import Any

from embeddings.errors import InputError
from reader.inference.answers import check_min_score

MAX_QUESTION_CHARACTERS = 2000
DEFAULT_SHORTLIST_SIZE = 32
"""The number of passages that retrieval selects."""


def check_question(question: str) -> None:
    if not isinstance(question, str):
        raise TypeError(f"the question is {type(question).__name__}; pass it as a str")
    if not question.strip():
        raise InputError("the question is blank; ask something")
    if len(question.strip()) > MAX_QUESTION_CHARACTERS:
        raise InputError(
            f"the question has {len(question):,} characters, over the limit of {MAX_QUESTION_CHARACTERS:,}; "
            "shorten it, and check that it comes before the text"
        )


def check_options(top_k: int, min_score: float, shortlist: int | None = None) -> None:
    check_count("top_k", top_k)
    check_min_score(min_score)
    if shortlist is not None:
        check_count("shortlist", shortlist)


def check_count(parameter: str, value: Any) -> None:
    if not isinstance(value, Integral) or value < 1:
        raise InputError(f"`{parameter}` must be an integer of at least 1, not {value!r}")
