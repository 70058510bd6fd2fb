"""One file's records to examples: unique ids, spans that match their text, and diagnostics."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable, Sequence

from reader.data.offsets import AnswerLocator, splits_word
from reader.data.records import Label, Record
from reader.data.schema import Cause, Diagnostic, Example, Span

_SURROGATE = re.compile("[\ud800-\udfff]")
type Changes = list[tuple[Cause, str]]


class IdAllocator:
    """Makes ids unique with the suffixes -2, -3 and so on, avoiding the `reserved_ids` of other questions."""

    def __init__(self, reserved_ids: Iterable[str]) -> None:
        self._reserved_ids = set(reserved_ids)
        self._used_ids: set[str] = set()
        self._repeat_counts: Counter[str] = Counter()

    def allocate_id(self, requested_id: str, *, is_generated: bool = False) -> str:
        candidate = requested_id
        while candidate in self._used_ids or (
            (is_generated or candidate != requested_id) and candidate in self._reserved_ids
        ):
            self._repeat_counts[requested_id] += 1
            candidate = f"{requested_id}-{self._repeat_counts[requested_id] + 1}"
        self._used_ids.add(candidate)
        return candidate


class Repairer:
    """Repairs the files of one load, across which equal contexts share one string."""

    def __init__(self, *, blank_is_impossible: bool) -> None:
        self.diagnostics: list[Diagnostic] = []
        self._blank_is_impossible = blank_is_impossible
        self._locators: dict[str, AnswerLocator] = {}

    def repair_records(self, records: Sequence[Record], *, file: str, dataset: str) -> list[Example]:
        allocator = IdAllocator(record.id for record in records)
        examples = []
        for record in self._select_records(records, file):
            changes: Changes = [(record.cause, record.location)] if record.cause else []
            example = self._build_example(record, dataset, allocator, changes)
            self.diagnostics.extend(Diagnostic(file, example.id, *change) for change in changes)
            examples.append(example)
        return examples

    def _select_records(self, records: Sequence[Record], file: str) -> list[Record]:
        """Drop the records without a question or a context, and merge the annotations of one question."""
        selected = []
        first_annotations: dict[tuple[str, str, str], Record] = {}
        for record in records:
            first = record
            if record.is_annotation and record.id:
                first = first_annotations.setdefault((record.id, record.question, record.context), record)
            if cause := _get_skip_reason(record):
                self.diagnostics.append(Diagnostic(file, record.id or record.location, cause))
            elif first is record:
                selected.append(record)
            else:
                first.labels = [*first.labels, *record.labels]
                first.impossible |= record.impossible
                self.diagnostics.append(Diagnostic(file, record.id, Cause.MERGED, record.location))
        return selected

    def _build_example(
        self, record: Record, dataset: str, allocator: IdAllocator, changes: Changes
    ) -> Example:
        locator = self._locators.get(record.context)
        if locator is None:
            locator = self._locators[record.context] = AnswerLocator(
                _replace_surrogates(record.context, changes)
            )
        question = _replace_surrogates(record.question, changes)
        answers, spans = _resolve_answers(record, locator, changes)
        impossible = record.impossible or (self._blank_is_impossible and not answers)
        if not answers and not impossible:
            changes.append((Cause.UNLABELLED, record.location))
        # An id that is a hash of the content survives sorting the sheet and adding rows to it.
        requested_id = _replace_surrogates(record.id, changes) or hash_question(question, locator.context)
        example_id = allocator.allocate_id(requested_id, is_generated=not record.id)
        if not record.id:
            changes.append((Cause.ID_GENERATED, record.location))
        if example_id != requested_id:
            changes.append((Cause.ID_REPEATED, f"was {requested_id}, at {record.location}"))
        return Example(
            id=example_id,
            question=question,
            context=locator.context,
            answers=answers,
            spans=spans,
            impossible=impossible,
            dataset=record.dataset or dataset,
            title=_replace_surrogates(record.title, changes),
            original=record.original,
        )


def hash_question(question: str, context: str) -> str:
    return hashlib.blake2b(f"{question}\0{context}".encode(), digest_size=8).hexdigest()


def _get_skip_reason(record: Record) -> Cause | None:
    if not record.question.strip():
        return record.cause or Cause.NO_QUESTION
    if not record.context or record.context.isspace():
        return Cause.NO_CONTEXT
    return None


def _replace_surrogates(text: str, changes: Changes) -> str:
    """Replace the lone surrogates that browser tools leave, which no tokenizer or file accepts."""
    if text.isascii() or not _SURROGATE.search(text):
        return text
    changes.append((Cause.BROKEN_CHARACTER, ""))
    return _SURROGATE.sub("\ufffd", text)


def _resolve_answers(
    record: Record, locator: AnswerLocator, changes: Changes
) -> tuple[tuple[str, ...], tuple[Span, ...]]:
    labels = _drop_blank_labels(record.labels, changes)
    if record.impossible:
        changes.extend((Cause.IMPOSSIBLE_WITH_ANSWER, repr(label.text)) for label in labels)
        return (), ()
    detected = _drop_blank_labels(record.detected, changes)
    answers, spans = [], []
    for label in detected or labels:
        span, cause = locator.locate_answer(label.text, label.start)
        if span and label.is_sliced and splits_word(locator.context, span):
            cause = Cause.SPLIT_WORD
        text = locator.context[span[0] : span[1]] if span else label.text.strip()
        if cause:
            given = "" if label.start is None else f" at {label.start}"
            found = f" -> {text!r} at {span[0]}" if span else ""
            changes.append((cause, f"{label.text!r}{given}{found}"))
        answers.append(text)
        if span:
            spans.append(span)
    if detected and labels:
        answers = [label.text.strip() for label in labels]
    return tuple(answers), tuple(spans)


def _drop_blank_labels(labels: Iterable[Label], changes: Changes) -> list[Label]:
    return [
        Label(_replace_surrogates(text, changes), start, is_sliced)
        for text, start, is_sliced in labels
        if text.strip()
    ]
