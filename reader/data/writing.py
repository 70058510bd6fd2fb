"""Examples to SQuAD JSON, in a file that is none of their sources."""

import json
from collections.abc import Iterable
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from embeddings.errors import InputError
from reader.data.schema import Example
from reader.data.sources import NON_JSON_SUFFIXES, Sources, find_files
from reader.utils.filesystem import check_output_path, write_text

NOT_IN_CONTEXT = -1


def check_output(path: Path, sources: Sources) -> None:
    """Refuse an output `path` that `check_output_path` refuses, or whose name implies another format."""
    # Listing the inputs may download them, and only an existing file can be one.
    check_output_path(path, [file.path for file in find_files(sources)[0]] if path.is_file() else [])
    if path.suffix.lower() in (*NON_JSON_SUFFIXES, ".gz"):
        raise InputError(f"`out` {path} would hold plain JSON; give it a name that ends in .json")


def write_squad(examples: Iterable[Example], path: Path) -> None:
    """Write every example, in order, so that loading the file gives the same ones."""
    examples = list(examples)
    articles = [
        _serialize_article(dataset, title, members)
        for (dataset, title), members in groupby(examples, attrgetter("dataset", "title"))
    ]
    version = "v2.0" if any(example.impossible for example in examples) else "1.1"
    write_text(path, json.dumps({"version": version, "data": articles}, ensure_ascii=False) + "\n")


def _serialize_article(dataset: str, title: str, examples: Iterable[Example]) -> dict[str, Any]:
    paragraphs = [
        {"context": context, "qas": [_serialize_question(example) for example in members]}
        for context, members in groupby(examples, attrgetter("context"))
    ]
    return {"title": title, **({"dataset": dataset} if dataset else {}), "paragraphs": paragraphs}


def _serialize_question(example: Example) -> dict[str, Any]:
    span_labels = [(example.context[start:end], start) for start, end in example.spans]
    answers = _attach_starts(example, span_labels)
    question: dict[str, Any] = {
        "id": example.id,
        "question": example.question,
        "answers": [{"text": text, "answer_start": start} for text, start in answers],
        "is_impossible": example.impossible,
    }
    if example.original is not None:
        question["original"] = example.original
    if [answer for answer in answers if answer[1] != NOT_IN_CONTEXT] != span_labels:
        # SQuAD cannot say that the spans to train on are not the texts to score against; MRQA's field can.
        question["detected_answers"] = [
            {"text": text, "char_spans": [[start, start + len(text) - 1]]} for text, start in span_labels
        ]
    return question


def _attach_starts(example: Example, span_labels: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Pair each answer with the start of its next span, else of its first occurrence, else -1."""
    starts: dict[str, list[int]] = {}
    for text, start in reversed(span_labels):
        starts.setdefault(text, []).append(start)
    return [
        (text, starts[text].pop() if starts.get(text) else example.context.find(text))
        for text in example.answers
    ]
