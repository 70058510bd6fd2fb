"""Fits the weights that combine retrieval and both reading stages, and writes reader/retrieval/weights.json.

Run it as `python -m scripts.fit_retrieval BENCHMARK_DIRECTORY` whenever the bundled model changes.
"""

import argparse
import json
import zlib
from collections.abc import Sequence
from copy import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm

from benchmarks.corpus_scoring import CorpusQuestion, compute_corpus_metrics, is_correct, load_questions
from reader import Reader
from reader.asking.answering import rank_candidates
from reader.asking.checks import DEFAULT_SHORTLIST_SIZE
from reader.asking.selection import Query, select_passages
from reader.inference.calibration import compute_probability
from reader.retrieval.scoring import WEIGHTS_PATH, Features

FOLD_COUNT = 6
UNANSWERABLE_FRACTION = 0.55
"""Scores are calibrated as if this fraction of the questions had no answer, which errs towards abstaining."""
PRIOR_WEIGHTS = {
    "rescorer_log_odds": 0.5,
    "first_stage_log_odds": 0.3,
    "reranker_logit": 0.3,
    "lacks_number": -2.0,
    "repeats_question": -2.0,
    "bias": 0.0,
}
"""A ridge penalty pulls the weights to these round values, which matters for the two rare features."""
RIDGE_PENALTY = 2.0


class Record(NamedTuple):
    """One question, and the best span of each window that was read for it."""

    question: CorpusQuestion
    texts: list[str]
    features: list[Features]

    def get_matrix(self, names: Sequence[str]) -> np.ndarray:
        """Return [spans, features]."""
        return np.array([[features[name] for name in names] for features in self.features])

    def get_labels(self) -> np.ndarray:
        return np.array([is_correct(text, self.question) for text in self.texts])


def collect_records(reader: Reader, directory: Path) -> dict[str, list[Record]]:
    """Answer every question with the rescorer and without it. Retrieval runs once, for both."""
    documents, config = reader.prepare(directory / "docs", lazy=True), reader.model.config
    configs = {"first_stage": replace(config, rescorer=None), "rescored": config}  # The last one stays.
    records: dict[str, list[Record]] = {stage: [] for stage in configs}
    for question in tqdm(load_questions(directory), unit="question", disable=None):
        selections = select_passages(Query(question.question, documents), DEFAULT_SHORTLIST_SIZE, top_k=1)
        for stage, reader.model.config in configs.items():
            (ranking,) = rank_candidates(reader.model, selections, span_count=1)
            record = Record(question, [], [])
            for index, start, end, _, features in ranking:
                if features and ("rescorer_log_odds" in features) == (stage == "rescored"):
                    record.texts.append(documents.texts[index][start:end])
                    record.features.append(features)
            records[stage].append(record)
    return records


def fit_logistic(
    inputs: np.ndarray, labels: np.ndarray, sample_weights: np.ndarray, prior: np.ndarray
) -> np.ndarray:
    """Newton's method with damping. The last column of `inputs` is the constant, which has no penalty."""
    penalty = np.diag([*[RIDGE_PENALTY] * (len(prior) - 1), 0])
    weights = np.zeros(len(prior))
    for _ in range(100):
        probabilities = np.exp(-np.logaddexp(0, -inputs @ weights))
        gradient = inputs.T @ (sample_weights * (probabilities - labels)) + penalty @ (weights - prior)
        hessian = inputs.T * (sample_weights * probabilities * (1 - probabilities)) @ inputs + penalty
        weights -= 0.5 * np.linalg.solve(hessian, gradient)
    return weights


def fit_weights(records: Sequence[Record]) -> dict[str, float]:
    """Fit the ranking on all spans, then the scale and the bias on each question's first answer."""
    names = list(records[0].features[0])
    names.sort(key=list(PRIOR_WEIGHTS).index)
    matrices, labels = (
        [record.get_matrix(names) for record in records],
        [record.get_labels() for record in records],
    )
    inputs, prior = np.concatenate(matrices), np.array([PRIOR_WEIGHTS[name] for name in names])
    weights = fit_logistic(inputs, np.concatenate(labels), np.ones(len(inputs)), prior)

    logits = [matrix @ weights for matrix in matrices]
    is_answerable = np.array([bool(record.question.answers) for record in records])
    sample_weights = np.full(len(records), (1 - UNANSWERABLE_FRACTION) / is_answerable.mean())
    sample_weights[~is_answerable] = UNANSWERABLE_FRACTION / (1 - is_answerable.mean())
    scale, bias = fit_logistic(
        np.array([[row.max(), 1] for row in logits]),
        np.array([label[row.argmax()] for row, label in zip(logits, labels, strict=True)]),
        sample_weights,
        prior=np.array([1, 0]),
    )
    weights *= scale
    weights[-1] += bias
    return dict(zip(names, weights.round(3).tolist(), strict=True))


def predict_answer(record: Record, weights: dict[str, float]) -> tuple[str, float]:
    logits = record.get_matrix(list(weights)) @ list(weights.values())
    return record.texts[logits.argmax()], compute_probability(logits.max())


def assign_folds(directory: Path) -> list[int]:
    """Questions about one `file` share a fold. A question without one gets the fold of its own text."""
    rows = map(json.loads, (directory / "questions.jsonl").read_bytes().splitlines())
    return [zlib.crc32((row.get("file") or row["question"]).encode()) % FOLD_COUNT for row in rows]


def print_metrics(stage: str, records: Sequence[Record], folds: Sequence[int]) -> None:
    pairs = list(zip(records, folds, strict=True))
    fold_weights = {
        fold: fit_weights([record for record, other in pairs if other != fold]) for fold in set(folds)
    }
    fitted_weights = fit_weights(records)
    for label, predictions in (
        ("fitted", [predict_answer(record, fitted_weights) for record in records]),
        ("cross-validated", [predict_answer(record, fold_weights[fold]) for record, fold in pairs]),
    ):
        metrics = compute_corpus_metrics([record.question for record in records], predictions)
        print(f"{stage}, {label}:", json.dumps({name: round(value) for name, value in metrics.items()}))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "directory", type=Path, help="holds docs/ and questions.jsonl, with unanswerable ones"
    )
    parser.add_argument("--model", default="bundled", help="a model with a rescorer (default: bundled)")
    parser.add_argument("--out", type=Path, default=WEIGHTS_PATH, dest="output_path", metavar="FILE")
    arguments = parser.parse_args()

    records = collect_records(Reader.load(arguments.model, rescore=True), arguments.directory)
    for stage, stage_records in records.items():
        print_metrics(stage, stage_records, assign_folds(arguments.directory))
    weights = {stage: fit_weights(stage_records) for stage, stage_records in records.items()}
    arguments.output_path.write_text(json.dumps(weights, indent=2) + "\n")


if __name__ == "__main__":
    main()
