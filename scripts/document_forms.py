"""A plug-in that recasts encyclopaedic examples as users' documents and queries look.

The passages follow `reader.documents`: a path of headings, list items, and table cells as sentences.
"""

import re
from collections.abc import Callable, Iterator
from copy import replace
from random import Random

from bm25s.stopwords import STOPWORDS_EN_PLUS

from augmentation.sentences import find_enclosing_sentences, split_sentences
from reader import register_transform
from reader.data.schema import Example

type Form = Callable[[Example, Random], Example | None]

_WORD = re.compile(r"\w+(?:['’.,-]\w+)*")
_NAME = re.compile(r"(?<=[a-z,] )[A-Z][\w-]+(?: [A-Z0-9][\w-]*)*")
_STOPWORDS = {*STOPWORDS_EN_PLUS, "many", "much", "kind", "type", "name", "called"}
_ANSWER_TYPES = {
    "when": ("date", "year", "time"),
    "where": ("location", "place"),
    "who": ("person", "name"),
    "why": ("reason",),
    "how many": ("number", "count"),
    "how much": ("amount",),
    "how long": ("duration", "length"),
}
_UNANSWERABLE_FRACTION = 0.3
_MAX_CELL_WORDS = 6


@register_transform("document_forms")
def create_document_form(example: Example, rng: Random) -> Iterator[Example]:
    """Yield at most one variant. A passage's questions get the same passage form, to share its features."""
    if example.dataset.startswith("qamr"):  # Its passages are single sentences already.
        return
    for forms, form_rng in ((_PASSAGE_FORMS, Random(example.context)), (_QUESTION_FORMS, rng)):
        (form,) = form_rng.choices([*forms, None], [*forms.values(), 1 - sum(forms.values())])
        if form and (variant := form(example, form_rng)):
            yield variant
            return


def _add_headings(example: Example, rng: Random) -> Example:
    headings = [_get_title(example, rng), *(_sample_phrase(example, rng) for _ in range(rng.randrange(3)))]
    return _replace_text(example, 0, 0, _format_headings(headings))


def _format_as_list(example: Example, rng: Random) -> Example | None:
    headings = _format_headings([_get_title(example, rng)])
    variant: Example | None = example
    for start, end in reversed(list(split_sentences(example.context))):
        if variant and example.context[end - 1] == ".":
            variant = _replace_text(variant, end - 1, end, "\n") or variant
        variant = variant and _replace_text(variant, start, start, "- ")
    return variant and _replace_text(variant, 0, 0, headings)


def _lowercase_texts(example: Example, rng: Random) -> Example | None:
    if len(context := example.context.lower()) != len(example.context):
        return None
    answers = tuple(context[start:end] for start, end in example.spans)
    return replace(example, question=example.question.lower(), context=context, answers=answers)


def _shorten_question(example: Example, rng: Random) -> Example | None:
    """Write the question as a search query: without case and punctuation, and mostly as keywords alone."""
    if rng.random() < 0.25:
        return replace(example, question=example.question.lower().rstrip("? "))
    keywords = [*_list_keywords(example.question), *_sample_answer_type(example.question, rng)]
    query = " ".join(keywords)
    return replace(example, question=query.lower() if rng.random() < 0.7 else query) if keywords[1:] else None


def _move_subject_to_heading(example: Example, rng: Random) -> Example | None:
    """Keep the answer's sentence, and let a heading name what it is about, or name something else."""
    if not example.spans:
        return None
    first, last = find_enclosing_sentences(example.context, *example.spans[0])
    variant = _replace_text(replace(example, spans=example.spans[:1]), last, len(example.context), "")
    if not (variant := variant and _replace_text(variant, 0, first, "")):
        return None
    for subject in _NAME.findall(example.question):
        start = variant.context.find(subject)
        if start >= 0 and (moved := _replace_text(variant, start, start + len(subject), "it" * bool(start))):
            other = _sample_phrase(example, rng)
            if rng.random() < _UNANSWERABLE_FRACTION and other not in example.question:
                return _make_unanswerable(example, _format_headings([other]) + moved.context)
            return _replace_text(moved, 0, 0, _format_headings([_get_title(example, rng), subject]))
    return variant


def _keep_fragment(example: Example, rng: Random) -> Example | None:
    """Keep a few words without the answer, as a stub or a title page has."""
    words = example.context.split()
    start = rng.randrange(len(words))
    fragment = " ".join(words[start : start + rng.choice((1, 1, 2, 2, 3, 5, 8))])
    answer_words = set(_WORD.findall(" ".join(example.answers).lower()))
    if answer_words.intersection(_WORD.findall(fragment.lower())):
        return None
    return _make_unanswerable(example, fragment[0].upper() + fragment[1:])


def _format_as_table(example: Example, rng: Random) -> Example | None:
    """Put the answer in a cell whose row the question's name selects, and whose column its other words do."""
    subjects = _NAME.findall(example.question)
    if not example.spans or not subjects:
        return None
    answer, subject = example.context[slice(*example.spans[0])], rng.choice(subjects)
    keywords = _list_keywords(example.question.replace(subject, ""))
    keywords = keywords[rng.randrange(max(1, len(keywords) - 1)) :][: rng.randint(1, 3)]
    if not keywords or len(answer.split()) > _MAX_CELL_WORDS:
        return None
    header = " ".join([*keywords, *_sample_answer_type(example.question, rng)]).capitalize()
    headers = _shuffle_with_others(header, rng.randint(1, 3), example, rng)
    rows = _shuffle_with_others(subject, rng.randint(0, 2), example, rng)
    if len(rows) > 1 and rng.random() < _UNANSWERABLE_FRACTION:
        rows.remove(subject)
    context, spans = _format_headings([_get_title(example, rng)]), []
    for row in rows:
        for column in headers:
            context += f"The {column} of {row} is "
            if (row, column) == (subject, header):
                spans.append((len(context), len(context) + len(answer)))
                context += f"{answer}. "
            else:
                context += f"{_sample_value(answer if column == header else '', example, rng)}. "
    if not spans:
        return _make_unanswerable(example, context.rstrip())
    return replace(example, context=context.rstrip(), answers=(answer,), spans=tuple(spans))


def _shuffle_with_others(label: str, count: int, example: Example, rng: Random) -> list[str]:
    """Return `label` among up to `count` phrases that the question does not contain."""
    others = (_change_digits(label, rng) if rng.random() < 0.5 else label for _ in range(count))
    phrases = {_sample_phrase(example, rng) if other == label else other for other in others}
    labels = [label, *sorted(phrase for phrase in phrases if phrase.lower() not in example.question.lower())]
    labels = list(dict.fromkeys(labels))
    return rng.sample(labels, len(labels))


def _sample_value(similar: str, example: Example, rng: Random) -> str:
    if (changed := _change_digits(similar, rng)) != similar:
        return changed
    if not similar and rng.random() < 0.5:
        return str(rng.randrange(10 ** rng.randint(1, 4)))
    return _sample_phrase(example, rng)


def _change_digits(text: str, rng: Random) -> str:
    return re.sub(r"\d\b", lambda _: str(rng.randrange(10)), text)


def _sample_phrase(example: Example, rng: Random) -> str:
    names = _NAME.findall(example.context)
    if names and rng.random() < 0.6:
        return rng.choice(names)
    keywords = _list_keywords(example.context) or ["notes"]
    return " ".join(keywords[rng.randrange(len(keywords)) :][: rng.randint(1, 2)]).capitalize()


def _sample_answer_type(question: str, rng: Random) -> list[str]:
    types = [words for opening, words in _ANSWER_TYPES.items() if question.lower().startswith(opening)]
    return [rng.choice(types[0])] if types and rng.random() < 0.6 else []


def _list_keywords(text: str) -> list[str]:
    return [word for word in _WORD.findall(text) if word.lower() not in _STOPWORDS]


def _get_title(example: Example, rng: Random) -> str:
    title = example.title.replace("_", " ")
    return title if title and not example.dataset.startswith(title) else _sample_phrase(example, rng)


def _format_headings(headings: list[str]) -> str:
    return " > ".join(dict.fromkeys(headings)) + ":\n"


def _make_unanswerable(example: Example, context: str) -> Example:
    return replace(example, context=context, answers=(), spans=(), impossible=True)


def _replace_text(example: Example, start: int, end: int, text: str) -> Example | None:
    """Replace `context[start:end]` and shift the spans, or return None if that would change an answer."""
    if any(first < end and start < last for first, last in example.spans):
        return None
    shift = len(text) - (end - start)
    spans = tuple((a + shift, b + shift) if a >= end else (a, b) for a, b in example.spans)
    return replace(example, context=example.context[:start] + text + example.context[end:], spans=spans)


# The probability of each form. An epoch trains on a variant or on its original, so on about half as many.
_PASSAGE_FORMS: dict[Form, float] = {_add_headings: 0.12, _format_as_list: 0.04, _lowercase_texts: 0.04}
_QUESTION_FORMS: dict[Form, float] = {
    _shorten_question: 0.16,
    _move_subject_to_heading: 0.1,
    _keep_fragment: 0.02,
    _format_as_table: 0.2,
}
