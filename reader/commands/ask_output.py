"""Answers as `reader ask` shows them in a terminal."""

import re
from collections.abc import Sequence

from augmentation.sentences import partition_sentence
from reader.documents.schema import Location
from reader.inference.answers import MIN_CONFIDENT_SCORE, Answer
from reader.utils.terminal import replace_control_characters

_BOLD, _HIGHLIGHT, _DIM, _RESET = "\x1b[1m", "\x1b[30;43m", "\x1b[2m", "\x1b[0m"


def format_answers(
    answers: Sequence[Answer], texts: Sequence[str], min_score: float, *, use_colour: bool
) -> str:
    """Show a confident answer as an answer, and any other as only a passage, with no span marked."""
    blocks: list[str] = []
    shown_sentences = set()
    for answer in answers:
        if answer.score < min_score:
            break
        if answer.score >= MIN_CONFIDENT_SCORE:
            blocks.append(_format_answer(answer, texts[answer.document], use_colour=use_colour))
        elif (answer.document, answer.sentence) not in shown_sentences:
            label = "Less likely passage" if blocks else "No confident answer. Closest passage"
            blocks.append(f"{label} ({_format_details(answer)}):\n  {sanitize_line(answer.sentence)}")
        shown_sentences.add((answer.document, answer.sentence))
    return "\n\n".join(blocks) or (f"No answer scores {min_score:g} or more." if min_score else "No answer.")


def _format_answer(answer: Answer, text: str, *, use_colour: bool) -> str:
    """Return two lines: the answer with its score and location, then its sentence with the answer marked."""
    before, span, after = map(sanitize_line, partition_sentence(text, answer.start, answer.end))
    details = _format_details(answer)
    if use_colour:
        return (
            f"{_BOLD}{span}{_RESET}  {_DIM}({details}){_RESET}\n  {before}{_HIGHLIGHT}{span}{_RESET}{after}"
        )
    return f"{span}  ({details})\n  {before}[{span}]{after}"


def _format_details(answer: Answer) -> str:
    # Rounded to 0.50, a score just under the threshold would contradict its label.
    score = (
        answer.score if answer.score >= MIN_CONFIDENT_SCORE else min(answer.score, MIN_CONFIDENT_SCORE - 0.01)
    )
    parts = (f"score {score:.2f}", answer.file, str(Location(answer.page, answer.line, answer.section)))
    return sanitize_line(", ".join(filter(None, parts)))


def sanitize_line(text: str) -> str:
    return replace_control_characters(re.sub(r"\s+", " ", text))
