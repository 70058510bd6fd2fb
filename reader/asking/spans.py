"""Rule-based postprocessing of the models' spans in structured documents."""

import re
from collections.abc import Sequence

from augmentation.sentences import find_enclosing_sentences
from reader.asking.question_forms import is_how_to_question, is_yes_no_question
from reader.documents.passages import Command, Passage
from reader.documents.schema import Range
from reader.inference.schema import PLAIN_LAYOUT, PassageLayout

_WORD = re.compile(r"\w+")
_MAX_SHORT_CELL_WORDS = 5
_TELEPHONE_NUMBER = re.compile(r"(?<![\w.])(?:\+\d{1,3}[ .-]?)?\(\d{1,5}\) ?\d{2,4}(?:[ .-]\d{2,5}){1,3}\b")
_BRACKET_PAIRS = {"(": ")", "[": "]", "{": "}", "“": "”"}
_TAG = re.compile(r"</?\w+[^<>]*>?|\w+>")
_FUNCTION_WORDS = frozenset(
    "a an the this that these those it its they their he she his her we our you your there s "  # noqa: SIM905
    "of in on at to by for from with as and or but if then than is are was were be been has have had".split()
)


def create_layout(passage: Passage, question: str) -> PassageLayout:
    """Exclude the cells and list items that only repeat words of the question, such as a row's name."""
    if passage.answer_ranges is None:
        return PLAIN_LAYOUT
    question_words = set(_split_words(question))
    ranges = [
        (start, end)
        for start, end in passage.answer_ranges
        if not question_words.issuperset(_split_words(passage.text[start:end]) or [""])
    ]
    return PassageLayout(passage.prefix_length, ranges or passage.answer_ranges)


def complete_span(passage: Passage, question: str, start: int, end: int) -> Range:
    """Return the span's document offsets, extended to a whole sentence, cell or command."""
    if passage.answer_ranges:
        low, high = _find_range(passage.answer_ranges, start)
        if is_yes_no_question(question):
            first, last = find_enclosing_sentences(passage.text, start, end)
        elif passage.is_table_row and len(passage.text[low:high].split()) <= _MAX_SHORT_CELL_WORDS:
            first, last = low, high
        else:
            first, last = _complete_brackets(passage.text, start, end)
        start, end = max(first, low), min(last, high)
    start, end = passage.map_span(start, end)
    return _complete_command(passage.commands, start, end) if is_how_to_question(question) else (start, end)


def _complete_brackets(text: str, start: int, end: int) -> Range:
    """Extend the span to a whole telephone number, and to an adjacent bracket that balances one in it."""
    for number in _TELEPHONE_NUMBER.finditer(text):
        if number.start() < end and start < number.end():
            start, end = min(start, number.start()), max(end, number.end())
    for opening, closing in _BRACKET_PAIRS.items():
        excess = text.count(opening, start, end) - text.count(closing, start, end)
        start -= excess < 0 and text.endswith(opening, 0, start)
        end += excess > 0 and text.startswith(closing, end)
    return start, end


def _complete_command(commands: Sequence[Command], start: int, end: int) -> Range:
    """Return the commands that the span overlaps, or the one that the span's sentence introduces."""
    selected = [command for command in commands if start < command.end and command.lead_in_start < end]
    return (selected[0].start, selected[-1].end) if selected else (start, end)


def is_uninformative(text: str, question: str) -> bool:
    """Return whether `text` has only punctuation, tags, function words and words of the question."""
    question_words = set(_split_words(question))
    if "or" in question_words:  # The answer to "Tea or coffee?" is one of its words.
        question_words.clear()
    words = [word for word in _WORD.findall(_TAG.sub(" ", text)) if word.casefold() not in question_words]
    # "IT" is not "it".
    return all(word.casefold() in _FUNCTION_WORDS and not word[1:].isupper() for word in words)


def _find_range(ranges: Sequence[Range], offset: int) -> Range:
    return next((start, end) for start, end in ranges if offset < end)


def _split_words(text: str) -> list[str]:
    return _WORD.findall(text.casefold())
