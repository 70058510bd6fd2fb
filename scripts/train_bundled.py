"""Trains the first stage, then fits the rescorer and writes reader/bundled/."""

import argparse
import logging
from functools import partial
from pathlib import Path

import torch

from embeddings.numerics import select_numerics
from reader import train_reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.splits import compute_fingerprints, hold_out
from reader.models.directory import BUNDLED_DIRECTORY, read_fingerprints, write_fingerprints
from reader.models.serialization import load_model, save_model
from reader.training.fitting import fit_rescorer
from reader.utils.feature_cache import open_feature_cache

PEER = "deepset/tinyroberta-squad2"
HELD_OUT_COUNTS = {
    "squad2rebuilt-train": 1200,
    "tydiqa-train": 450,
    "nqabstain-train": 600,
    "tweetqa-train": 350,
    "fairytaleqa-train": 350,
    "qamr-dev": 100,
}
"""The training sets, and how many questions of each are held out to fit the scores."""
SCORED_SETS = ("squad-dev", "squad2-dev")
"""Natural Questions and TyDi QA come from Wikipedia too, and could share their passages."""


def load_splits() -> tuple[list[Example], list[Example]]:
    """Return the training and the held-out examples."""
    excluded = compute_fingerprints([example for name in SCORED_SETS for example in load_examples(name)])
    train, held_out = [], []
    for name, count in HELD_OUT_COUNTS.items():
        kept, held = hold_out(load_examples(name), fraction=0.5, max_questions=count)
        train += kept
        held_out += held
    excluded |= compute_fingerprints(held_out)
    return [example for example in train if excluded.isdisjoint(compute_fingerprints([example]))], held_out


def train_first_stage(train: list[Example], held_out: list[Example], output_directory: Path) -> Path:
    """Return the last run's directory. The second run has other variants, and restarts the learning rate."""
    train_round = partial(
        train_reader,
        train,
        held_out,
        plugin=Path(__file__).with_name("document_forms.py"),
        transform="document_forms",
        negatives=0.08,
        learning_rate=2e-3,
        batch_size=64,
        epochs=2,
        keep="last",
    )
    first, second = output_directory / "first", output_directory / "second"
    train_round(output_directory=first, embedding=PEER, layer=3, hidden=128)
    train_round(output_directory=second, init=first, seed=1)
    return second


def export_model(directory: Path, held_out: list[Example], token_budget: float) -> None:
    model = load_model(str(directory), select_numerics())
    model.config = fit_rescorer(
        model, held_out, PEER, token_budget=token_budget, for_unseen_domains=True, cache=open_feature_cache()
    )
    # Half precision halves the package, and is finer than the bf16 that the weights mostly run in.
    save_model(model, BUNDLED_DIRECTORY, torch.float16)
    write_fingerprints(read_fingerprints(str(directory)), set(), BUNDLED_DIRECTORY)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=Path("runs/bundled"), help="the runs, which resume")
    parser.add_argument(
        "--token-budget", type=float, default=0.2, help="the fraction of the tokens that the rescorer reads"
    )
    arguments = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    train, held_out = load_splits()
    export_model(train_first_stage(train, held_out, arguments.out), held_out, arguments.token_budget)


if __name__ == "__main__":
    main()
