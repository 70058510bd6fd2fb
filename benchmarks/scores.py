"""Accuracy and calibration of a model, with and without its rescorer, and of the peer.

    python benchmarks/scores.py [MODEL] [--questions N] [--systems NAME...] [--out scores.json]

Predictions are stored by question and passage, so a run resumes, and sets and samples that overlap share
them. A change to the model's files or to the inference code starts afresh.

The sets outside Wikipedia have no unanswerable questions, so calibration there adds some: questions asked
of their passage without the sentences that contain a gold answer.
"""

import argparse
from collections.abc import Iterable, Sequence
from copy import replace
from functools import cache
from pathlib import Path
from random import Random
from statistics import fmean
from typing import NamedTuple

import numpy as np
from measuring import CHECKOUT, print_table
from peer_process import BACKENDS, PEERS_DIRECTORY, download_peer, start_transformer
from prediction_store import compute_digest, predict_resumably

from augmentation.sentences import split_sentences
from embeddings.numerics import select_numerics
from reader import Reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.splits import limit_questions
from reader.evaluation.metrics import compute_exact_match, compute_f1
from reader.models.directory import find_model_directory
from reader.utils.filesystem import write_json
from reader.utils.memory import configure_allocator

SYSTEMS = ("default", "rescore=False", "peer")
SQUAD_1, SQUAD_2, MEAN = "SQuAD 1.1 F1", "SQuAD 2.0 F1 at 0.5", "Mean F1 outside Wikipedia"
OTHER_DOMAINS = {
    "NewsQA": "mrqa-newsqa-dev",
    "RobustQA": "robustqa-ood-val",
    "SleepQA": "sleepqa-dev",
    "TAT-QA": "tatqa-dev",
}
GOALS = {SQUAD_1: "90; 88 with rescore=False", SQUAD_2: "80; 76 with rescore=False", MEAN: "the peer's"}
_CALIBRATION_QUESTION_COUNT = (
    300  # Of each domain, so that NewsQA does not dominate. A third are asked twice.
)
_INFERENCE_SOURCES = ("embeddings", "reader/inference", "reader/models")

type Pair = tuple[str, str]


class Prediction(NamedTuple):
    """The best span, whether or not the system would show it."""

    text: str
    score: float
    is_confident: bool
    """A score of 0.5 or more or, for the peer, a logit above that of "no answer"."""


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", nargs="?", default="bundled")
    parser.add_argument("--questions", type=int, help="a fixed sample of each set; a larger one contains it")
    parser.add_argument("--other-questions", type=int, help="the same, for the sets outside Wikipedia alone")
    parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS)
    parser.add_argument("--peer-backend", choices=BACKENDS, default="onnxruntime-fp32")
    parser.add_argument("--out", type=Path, metavar="FILE", help="JSON for frontier.py")
    return parser.parse_args()


def load_sample(name: str, question_count: int | None) -> list[Example]:
    examples = [example for example in load_examples([name]) if example.labelled]
    return limit_questions(examples, question_count or len(examples))


def remove_answers(example: Example) -> Example:
    sentences = (example.context[start:end] for start, end in split_sentences(example.context))
    golds = [answer.lower() for answer in example.answers]
    kept = [text for text in sentences if not any(gold in text.lower() for gold in golds)]
    return replace(example, context=" ".join(kept), answers=(), spans=(), impossible=True)


def create_calibration_set(examples: list[Example]) -> list[Example]:
    """Sample `examples`, and add unanswerable versions of a third of the sample."""
    sample = limit_questions(examples, _CALIBRATION_QUESTION_COUNT)
    unanswerable = []
    for example in sample:
        # Seeded by the question, so that samples of all sizes select alike.
        if Random(example.question).random() < 1 / 3 and (
            context := (variant := remove_answers(example)).context
        ):
            is_answer_left = any(answer.lower() in context.lower() for answer in example.answers)
            unanswerable += [] if is_answer_left else [variant]
    return sample + unanswerable


def predict_with_reader(model: str, rescore: bool | None, pairs: Iterable[Pair]) -> dict[Pair, list]:
    load_reader = cache(lambda: Reader.load(model, rescore=rescore))

    def predict_chunk(chunk: Sequence[Pair]) -> list[Prediction]:
        answers = load_reader().predict([Example(str(index), *pair) for index, pair in enumerate(chunk)])
        return [Prediction(answer.text, answer.score, answer.score >= 0.5) for answer in answers.values()]

    directory = find_model_directory(model)
    paths = [path for name in _INFERENCE_SOURCES for path in (CHECKOUT / name).rglob("*.py")]
    paths += [directory / "config.json", *directory.glob("*.safetensors")] if directory else []
    digest = compute_digest(model, rescore, select_numerics().name, paths=paths)
    return predict_resumably(f"{model}, rescore={rescore}", digest, pairs, predict_chunk, chunk_size=1024)


def predict_with_peer(backend: str, pairs: Iterable[Pair]) -> dict[Pair, list]:
    digest = compute_digest(download_peer().name, backend, paths=[PEERS_DIRECTORY / "transformer.py"])
    with start_transformer() as peer:
        return predict_resumably(
            "peer",
            digest,
            pairs,
            lambda chunk: peer.call_method("answer_pairs", chunk, backend, 1).result,
            64,
        )


def compute_calibration_error(scores: Sequence[float], correctness: Sequence[float]) -> float:
    """Return the expected calibration error over ten bins of equal width."""
    bins = (np.array(scores) * 10).astype(int).clip(max=9)
    return float(np.abs(np.bincount(bins, np.subtract(scores, correctness))).sum() / len(scores))


def compute_metrics(
    f1_sets: dict[str, list[Example]], calibration_sets: dict[str, list[Example]], stored: dict[Pair, list]
) -> dict[str, float]:
    def list_predictions(examples: list[Example]) -> list[tuple[Example, Prediction]]:
        return [(example, Prediction(*stored[example.question, example.context])) for example in examples]

    metrics = {
        name: 100
        * fmean(
            compute_f1("" if name == SQUAD_2 and not is_confident else text, example.answers)
            for example, (text, _, is_confident) in list_predictions(examples)
        )
        for name, examples in f1_sets.items()
    }
    metrics[MEAN] = fmean(metrics[f"{name} F1"] for name in OTHER_DOMAINS)
    for name, examples in calibration_sets.items():
        predictions = list_predictions(examples)
        for target, compare in (("F1", compute_f1), ("exact match", compute_exact_match)):
            metrics[f"ECE against {target}, {name}"] = compute_calibration_error(
                [prediction.score for _, prediction in predictions],
                [
                    compare(text, example.answers) if example.answers else 0
                    for example, (text, *_) in predictions
                ],
            )
    return metrics


def main() -> None:
    arguments = parse_arguments()
    configure_allocator()
    domains = {
        f"{name} F1": load_sample(source, arguments.other_questions or arguments.questions)
        for name, source in OTHER_DOMAINS.items()
    }
    f1_sets = {
        SQUAD_1: load_sample("squad-dev", arguments.questions),
        SQUAD_2: load_sample("squad2-dev", arguments.questions),
    } | domains
    calibration_sets = {
        "SQuAD 2.0": f1_sets[SQUAD_2],
        "outside Wikipedia": [
            example for sample in domains.values() for example in create_calibration_set(sample)
        ],
    }
    sets = f1_sets | calibration_sets
    # Questions about one passage are adjacent, so that a chunk encodes it once.
    pairs = sorted(
        {(example.question, example.context) for examples in sets.values() for example in examples},
        key=lambda pair: pair[::-1],
    )
    sizes = {name.partition(" F1")[0]: len(examples) for name, examples in sets.items()}
    print(f"{select_numerics().hardware}, {select_numerics().name}; the peer in {arguments.peer_backend}")
    print(
        f"{len(pairs):,} distinct questions:", "; ".join(f"{name} {size:,}" for name, size in sizes.items())
    )

    results = {}
    for system in arguments.systems:
        if system == "peer":
            stored = predict_with_peer(arguments.peer_backend, pairs)
        else:
            stored = predict_with_reader(arguments.model, None if system == "default" else False, pairs)
        results[system] = compute_metrics(f1_sets, calibration_sets, stored)
    print_table(
        ["", *results, "Goal"],
        (
            [
                name,
                *(f"{metrics[name]:.{3 if name.startswith('ECE') else 1}f}" for metrics in results.values()),
                "0.05" if name.startswith("ECE") else GOALS.get(name, ""),
            ]
            for name in results[arguments.systems[0]]
        ),
    )
    if arguments.out:
        write_json(
            arguments.out, {"questions": sizes, "peer_backend": arguments.peer_backend, "metrics": results}
        )


if __name__ == "__main__":
    main()
