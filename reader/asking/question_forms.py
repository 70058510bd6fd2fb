"""Recognizing the English question forms that the models were not trained on."""

import re

_END_OF_LATIN = "\u0250"
_AUXILIARY = r"(?:is|are|am|was|were|do|does|did|has|have|can|could|may|must|should|will|would)(?:n?['’]t)?"
_QUESTION_WORD = re.compile(r"\b(?:what|when|where|which|who|whom|whose|why|how)\b", re.IGNORECASE)
_SENTENCE_OPENER = re.compile(
    rf"(?:{_AUXILIARY}|name the|list the|give|tell|show me|find|explain) ", re.IGNORECASE
)
_HOW_TO = re.compile(r"\bhow (?:to|(?:do|can|should|would) (?:i|we|you|one))\b|\bcommand\b", re.IGNORECASE)
_YES_NO = re.compile(rf"{_AUXILIARY} (?!you (?:tell|know|say|explain)\b).*\?", re.IGNORECASE | re.DOTALL)


def complete_question(question: str) -> str:
    """Rewrite a keyword query as a question, because the rescorer abstains on "parking fee"."""
    text = question.strip()
    if text.endswith("?") or not text.isascii():  # Either may be a question in another language.
        return question
    if _QUESTION_WORD.search(text) or _SENTENCE_OPENER.match(text):
        return f"{text[0].upper()}{text[1:]}?"
    return f"What is the {text}?"


def is_latin_script(question: str) -> bool:
    """Return whether the English retrieval models can read most of the letters of `question`."""
    letters = [character for character in question if character.isalpha()]
    return 2 * sum(letter < _END_OF_LATIN for letter in letters) >= len(letters)


def is_how_to_question(question: str) -> bool:
    return bool(_HOW_TO.search(question))


def is_yes_no_question(question: str) -> bool:
    return bool(_YES_NO.fullmatch(question.strip()))
