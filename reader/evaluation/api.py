"""Evaluating a reader from Python. `reader evaluate` runs the same steps."""

from collections.abc import Iterable, Sequence, Set
from os import PathLike, fspath
from typing import Any, Protocol

from embeddings.errors import InputError
from reader.data.columns import Columns
from reader.data.loading import load_examples
from reader.data.schema import Example, check_examples
from reader.data.splits import select_seen_examples
from reader.evaluation.json_output import serialize_summary
from reader.evaluation.metrics import apply_min_score
from reader.evaluation.summary import SystemOutput, summarize_system
from reader.inference.answers import Answer, check_min_score
lazy from reader.models.model import Model

type Data = str | PathLike[str] | Iterable[str | PathLike[str]] | Iterable[Example]


class ReaderProtocol(Protocol):
    """The part of `reader.Reader` that evaluation uses. That class is in a higher layer."""

    @property
    def model(self) -> Model: ...

    @property
    def training_fingerprints(self) -> Set[str]: ...

    def predict(self, examples: Sequence[Example]) -> dict[str, Answer]: ...


def evaluate_reader(
    reader: ReaderProtocol,
    data: Data,
    *,
    min_score: float = 0.0,
    blank_is_impossible: bool = False,
    columns: Columns = (),
) -> dict[str, Any]:
    """Score `reader`, and return the object that `reader evaluate --json` prints.

    `data` is a dataset name or path, a list of them, or a list of `Example`. `blank_is_impossible` and
    `columns` say how files are read. An answer whose score is below `min_score` becomes an abstention.
    """
    check_min_score(min_score)
    examples = _resolve_examples(data, blank_is_impossible, columns)
    if not any(example.labelled for example in examples):
        raise InputError("`data` has no answers to score against; add labels, or call reader.predict")
    return serialize_summary(summarize_system(examples, run_reader(reader, examples, min_score=min_score)))


def run_reader(
    reader: ReaderProtocol, examples: Sequence[Example], *, min_score: float, name: str = "model"
) -> SystemOutput:
    """Predict once without a threshold, so that the summary can score every other threshold too."""
    answers = reader.predict(examples)
    texts = {key: answer.text for key, answer in answers.items()}
    confidences = {key: answer.score for key, answer in answers.items()}
    return SystemOutput(
        name,
        predictions=apply_min_score(texts, confidences, min_score),
        answers=answers,
        min_score=min_score,
        seen_ids={example.id for example in select_seen_examples(examples, reader.training_fingerprints)},
        device=reader.model.numerics.hardware,
        numerics=reader.model.numerics_name,
    )


def _resolve_examples(data: Data, blank_is_impossible: bool, columns: Columns) -> list[Example]:
    items: list[Any] = list(data) if isinstance(data, Iterable) and not isinstance(data, str) else [data]
    if items and all(isinstance(item, str | PathLike) for item in items):
        sources = [fspath(item) for item in items]
        return load_examples(sources, blank_is_impossible=blank_is_impossible, columns=columns)
    if not items or not all(isinstance(item, Example) for item in items):
        raise InputError("`data` must be a dataset name or path, a list of them, or a list of Example")
    if blank_is_impossible or columns:
        raise InputError(
            "`blank_is_impossible` and `columns` apply to files; omit them for a list of Example"
        )
    check_examples(items, "data")
    return items
