"""The record that every file format is read into, and the diagnostics of reading it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from embeddings.errors import InputError

type Span = tuple[int, int]
"""Start and end in characters; the end is exclusive."""


@dataclass(frozen=True, slots=True)
class Example:
    """One question about one context."""

    id: str
    question: str
    context: str
    answers: tuple[str, ...] = ()
    """The gold texts that a prediction is scored against."""
    spans: tuple[Span, ...] = ()
    """Where answers were found in the context. Training uses the first."""
    impossible: bool = False
    """The context is known not to hold an answer."""
    dataset: str = ""
    title: str = ""
    original: str | None = None
    """For an augmented variant, the id of its source example."""

    @property
    def labelled(self) -> bool:
        """Whether a prediction for it can be scored."""
        return bool(self.answers) or self.impossible

    @property
    def trainable(self) -> bool:
        """Whether it gives the network a target."""
        return bool(self.spans) or self.impossible


def check_examples(examples: Sequence[Example], parameter: str) -> None:
    """Refuse the errors that loading would repair, in the examples that a caller gave as `parameter`."""
    for example in examples:
        if isinstance(example.answers, str):  # Each character would count as a gold answer.
            raise InputError(
                f"`{parameter}` example {example.id!r} has a str as its answers; give a tuple of texts"
            )
        if not all(0 <= start < end <= len(example.context) for start, end in example.spans):
            raise InputError(
                f"`{parameter}` example {example.id!r} has a span outside its context; correct it"
            )
    for example_id, count in Counter(example.id for example in examples).most_common(1):
        if count > 1:
            raise InputError(
                f"`{parameter}` has {count} examples with the id {example_id!r}; give each its own id"
            )


class Cause(StrEnum):
    """Why a question, a row or a file was repaired or skipped."""

    START_MOVED = "start repaired"
    START_FOUND = "start found from the text"
    AMBIGUOUS = "first of several occurrences taken"
    INSIDE_WORD = "answer found only inside a longer word"
    SPLIT_WORD = "span given without its text splits a word (kept)"
    TRIMMED = "answer trimmed"
    RESPELLED = "answer respelled as in the context"
    BROKEN_CHARACTER = "half a surrogate pair replaced"
    CONTEXT_ABOVE = "context taken from the row above"
    ID_GENERATED = "missing id generated"
    ID_REPEATED = "repeated id renamed"
    ID_COLLISION = "id that another file uses for another question renamed"
    MERGED = "annotation merged into an earlier row of its question"
    NOT_FOUND = "answer not in the context (scored, not trained on)"
    UNLABELLED = "unlabelled (neither scored nor trained on)"
    IMPOSSIBLE_WITH_ANSWER = "answer of an impossible question dropped"
    NO_QUESTION = "skipped for a blank question"
    NO_CONTEXT = "skipped for a blank context"
    REPEATED_HEADER = "repeated header skipped"
    DUPLICATE = "duplicate of a question in another file skipped"
    REPEATED_QUESTION = "question also in another file (kept)"
    OTHER_SHEET = "worksheet skipped"
    OTHER_FILE = "non-data file skipped"
    OWN_OUTPUT = "output of training or of a table skipped"


class Diagnostic(NamedTuple):
    """One repair or skip, and where it occurred."""

    file: str
    id: str
    """The question's id after loading, or the location in the file of something that was skipped."""
    cause: Cause
    detail: str = ""

    def __str__(self) -> str:
        return ": ".join(part for part in self if part)


def format_cause_counts(diagnostics: Iterable[Diagnostic]) -> str:
    counts = Counter(diagnostic.cause for diagnostic in diagnostics)
    return "; ".join(f"{cause}: {count:,}" for cause, count in counts.most_common())
