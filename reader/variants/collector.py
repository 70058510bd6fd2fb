"""Validates and deduplicates variants, assigns their ids, and counts the outcomes."""

import copy
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import count
from numbers import Integral

from augmentation.questions import Question
from reader.data.schema import Example


@dataclass
class AugmentationStats:
    """Each attempt is counted once: accepted, unchanged, duplicated or rejected."""

    accepted_count: int = 0
    unchanged_count: int = 0
    duplicate_count: int = 0
    rejection_counts: Counter[str] = field(default_factory=Counter)

    def __str__(self) -> str:
        total = (
            self.accepted_count + self.unchanged_count + self.duplicate_count + self.rejection_counts.total()
        )
        return (
            f"{self.accepted_count:,} of {total:,} variants made, {self.unchanged_count:,} unchanged, "
            f"{self.duplicate_count:,} duplicated, {format_rejections(self.rejection_counts)}"
        )


def format_rejections(rejection_counts: Counter[str]) -> str:
    reasons = ", ".join(f"{reason}: {total:,}" for reason, total in sorted(rejection_counts.items()))
    return f"{rejection_counts.total():,} discarded" + (f" ({reasons})" if reasons else "")


class VariantCollector:
    """Collects one transform's variants of `examples`, which may already include variants."""

    def __init__(self, examples: Sequence[Example], id_suffix: str) -> None:
        self.variants: list[Example] = []
        self.stats = AugmentationStats()
        self._id_suffix = id_suffix
        self._ids = {example.id for example in examples}
        self._id_counters: defaultdict[str, Iterator[int]] = defaultdict(lambda: count(1))
        self._contents = {(example.original, _get_content(example)) for example in examples}

    def add_variant(self, original: Example, variant: Example) -> bool:
        """Keep `variant`, a modified copy of `original`, and return True; or count the reason not to."""
        if reason := _get_rejection_reason(original, variant):
            self.count_rejection(reason)
        elif (content := _get_content(variant)) == _get_content(original):
            self.stats.unchanged_count += 1
        elif (original.id, content) in self._contents:
            self.stats.duplicate_count += 1
        else:
            self._contents.add((original.id, content))
            self.variants.append(self._normalize_variant(original, variant))
            self.stats.accepted_count += 1
            return True
        return False

    def count_rejection(self, reason: str) -> None:
        self.stats.rejection_counts[reason] += 1

    def _normalize_variant(self, original: Example, variant: Example) -> Example:
        return copy.replace(
            variant,
            id=self._create_id(original),
            original=original.id,
            answers=tuple(variant.answers),
            spans=tuple((int(start), int(end)) for start, end in variant.spans),
        )

    def _create_id(self, original: Example) -> str:
        candidates = (f"{original.id}-{self._id_suffix}{number}" for number in self._id_counters[original.id])
        variant_id = next(candidate for candidate in candidates if candidate not in self._ids)
        self._ids.add(variant_id)
        return variant_id


def _get_content(example: Example) -> tuple[object, ...]:
    """Return what the network trains on: the texts, and the first span or none."""
    return example.question, example.context, tuple(example.spans[0]) if example.spans else None


def _get_rejection_reason(original: Example, variant: object) -> str | None:
    if not isinstance(variant, Example):
        return "not an Example"
    if not _has_valid_types(variant):
        return "a field has the wrong type"
    if not variant.question.strip() or not variant.context.strip():
        return "blank question or context"
    if not variant.trainable:
        return "no span, and not impossible"
    if variant.impossible and variant.spans:
        return "impossible, but has a span"
    if not _has_matching_spans(original, variant):
        return "span does not match the context"
    question = Question(original.question, (*original.answers, *variant.answers))
    if variant.question != original.question and question.leaks_answer(variant.question):
        return "answer leaked into the question"
    return None


def _has_valid_types(variant: Example) -> bool:
    return (
        isinstance(variant.answers, tuple | list)
        and isinstance(variant.spans, tuple | list)
        and all(isinstance(text, str) for text in (variant.question, variant.context, *variant.answers))
        and all(isinstance(span, tuple | list) and len(span) == 2 for span in variant.spans)
        and all(isinstance(offset, Integral) for span in variant.spans for offset in span)
    )


def _has_matching_spans(original: Example, variant: Example) -> bool:
    expected_texts = set(variant.answers)
    if expected_texts == set(original.answers):  # In MRQA, a span's text may differ from every gold answer.
        expected_texts |= {original.context[start:end] for start, end in original.spans}
    return all(
        0 <= start < end <= len(variant.context) and variant.context[start:end] in expected_texts
        for start, end in variant.spans
    )
