"""The input of every synonym method, and the check for answer leakage."""

import re
from dataclasses import dataclass

REPLACEMENT_RATE = 0.25
"""The fraction of a question's words that nlpaug replaces, as in the synonym paper's code."""


@dataclass(frozen=True, slots=True)
class Question:
    """A question, with the texts that determine which of its words are protected."""

    text: str
    answers: tuple[str, ...] = ()
    context: str = ""
    """A word that the context only ever capitalises is a name, however the question spells it."""
    key: str = ""
    """Part of the seed, so that two questions with the same text get independent replacements."""

    def leaks_answer(self, reworded: str) -> bool:
        """Return whether `reworded` contains an answer that the original question does not."""
        before, after = _normalize_phrase(self.text), _normalize_phrase(reworded)
        return any(
            answer in after and answer not in before for answer in map(_normalize_phrase, self.answers)
        )


def extract_words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _normalize_phrase(text: str) -> str:
    return f" {' '.join(extract_words(text))} "
