"""Asking a list of questions, and writing the answers as CSV or JSON Lines."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, fields
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple

from tqdm import tqdm

from embeddings.errors import InputError
from reader.inference.answers import Answer
from reader.utils.filesystem import check_output_path, write_atomically
from reader.utils.spreadsheets import format_csv
lazy from reader.asking.api import Reader
lazy from reader.asking.documents import Documents

_BATCH_SIZE = 64
# The BOM, without which Excel misreads UTF-8, would join the first column's name in a plain CSV reader.
_LEADING_COLUMNS = ("number", "question", "text", "score", "file", "page", "line", "section", "sentence")


class QuestionResult(NamedTuple):
    """The answers to one question, from one document or from all."""

    number: int
    """The question's position in its list, from 1."""
    question: str
    answers: list[Answer]
    """Best first, whatever their scores."""
    document: int | None = None
    file: str | None = None


def answer_questions(
    reader: Reader,
    questions: Sequence[str],
    documents: Documents,
    *,
    per_file: bool,
    top_k: int,
    shortlist: int | None,
) -> Iterator[QuestionResult]:
    """Yield results by document and then by question, so that each document is embedded once."""
    indices = range(len(documents)) if per_file else [None]
    scopes = ((index, documents if index is None else documents.select_document(index)) for index in indices)
    requests = (
        (number, question, index, scope)
        for index, scope in scopes
        for number, question in enumerate(questions, start=1)
    )
    total = len(indices) * len(questions)
    with tqdm(desc="Answering", total=total, unit="question", delay=1, leave=False, disable=None) as progress:
        for batch in batched(requests, _BATCH_SIZE, strict=False):
            pairs = [(question, scope) for _, question, _, scope in batch]
            for (number, question, index, _), answers in zip(
                batch, reader.answer_many(pairs, top_k, shortlist=shortlist), strict=True
            ):
                file = None if index is None else documents.corpus.documents[index].name
                yield QuestionResult(number, question, answers, index, file)
            progress.update(len(batch))


def create_rows(results: Iterable[QuestionResult], min_score: float) -> Iterator[dict[str, Any]]:
    """Yield a row for each answer. A question with none at `min_score` gets its best score and no text."""
    for result in results:
        rows = [asdict(answer) for answer in result.answers if answer.score >= min_score]
        empty_row = dict.fromkeys(field.name for field in fields(Answer)) | {
            "text": "",
            "sentence": "",
            "score": result.answers[0].score if result.answers else 0.0,
            "document": result.document,
            "file": result.file,
        }
        for row in rows or [empty_row]:
            yield (
                dict.fromkeys(_LEADING_COLUMNS) | row | {"number": result.number, "question": result.question}
            )


def check_sheet_path(path: Path, inputs: Iterable[Path]) -> None:
    check_output_path(path, inputs)
    if path.suffix.lower() not in (".csv", ".jsonl", ""):  # A pipe, such as /dev/stdout, has no suffix.
        raise InputError(f"`output_path` is {path}; name a .csv or .jsonl file")


def write_rows(rows: Sequence[dict[str, Any]], path: Path) -> None:
    if path.suffix.lower() == ".jsonl":
        text = "".join(json.dumps(row) + "\n" for row in rows)
    else:
        text = "\ufeff" + format_csv([rows[0], *(row.values() for row in rows)])
    with write_atomically(path) as file:
        file.write(text.encode(errors="backslashreplace"))  # A file's name can hold a lone surrogate.
