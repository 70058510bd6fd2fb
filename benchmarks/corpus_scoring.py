"""Scoring first answers to questions about a corpus. It imports no other benchmark, so scripts can use it.

A benchmark directory holds `docs/` and `questions.jsonl`. Each line has `question`, `kind`, and `answers`,
which is empty if the corpus does not answer the question.
"""

import json
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

MIN_SCORE = 0.5
_MIN_F1 = 0.6
_MAX_EXTRA_WORDS = 10
_MAX_EXTRA_WORDS_IN_TABLE = 2  # A whole row contains the correct cell, but does not answer the question.
_ARTICLES = frozenset(("a", "an", "the"))


class CorpusQuestion(NamedTuple):
    """One line of `questions.jsonl`."""

    question: str
    kind: str
    answers: list[str]


def load_questions(benchmark_directory: Path) -> list[CorpusQuestion]:
    records = map(json.loads, (benchmark_directory / "questions.jsonl").read_bytes().splitlines())
    return [CorpusQuestion(*(record[field] for field in CorpusQuestion._fields)) for record in records]


def is_correct(prediction: str, question: CorpusQuestion) -> bool:
    """Whether `prediction` is a gold answer with few extra words or, outside tables, has 0.6 F1 with one."""
    words, golds = _split_words(prediction), [_split_words(answer) for answer in question.answers]
    if question.kind == "table":
        return any(_contains_gold(words, gold, _MAX_EXTRA_WORDS_IN_TABLE) for gold in golds)
    return any(
        _contains_gold(words, gold, _MAX_EXTRA_WORDS) or _reaches_min_f1(words, gold) for gold in golds
    )


def compute_corpus_metrics(
    questions: Sequence[CorpusQuestion], predictions: Sequence[tuple[str, float]]
) -> dict[str, float]:
    """Return percentages from one (text, score) a question. A metric of no questions is NaN."""
    kinds = sorted({question.kind for question in questions if question.answers})
    outcomes: dict[str, list[bool]] = {
        name: []
        for name in (
            "top1_accuracy",
            "recall",
            "precision",
            "false_positive_rate",
            *map("{}_accuracy".format, kinds),
        )
    }
    for question, (text, score) in zip(questions, predictions, strict=True):
        correct, is_confident = is_correct(text, question), score >= MIN_SCORE
        if is_confident:
            outcomes["precision"].append(correct)
        if question.answers:
            outcomes["top1_accuracy"].append(correct)
            outcomes[f"{question.kind}_accuracy"].append(correct)
            outcomes["recall"].append(correct and is_confident)
        else:
            outcomes["false_positive_rate"].append(is_confident)
    return {name: 100 * fmean(values or [float("nan")]) for name, values in outcomes.items()}


def _split_words(text: str) -> list[str]:
    return [word for word in re.findall(r"\w+", text.lower()) if word not in _ARTICLES]


def _contains_gold(words: list[str], gold: list[str], max_extra_words: int) -> bool:
    extra_count = len(words) - len(gold)
    if not gold or extra_count > max_extra_words:
        return words == gold
    return any(words[start : start + len(gold)] == gold for start in range(extra_count + 1))


def _reaches_min_f1(words: list[str], gold: list[str]) -> bool:
    overlap_count = (Counter(words) & Counter(gold)).total()
    return overlap_count > 0 and 2 * overlap_count / (len(words) + len(gold)) >= _MIN_F1
