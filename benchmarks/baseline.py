"""Whole commands from a cold cache, beside an earlier checkout in the same run.

    git worktree add ../baseline 11dfded && pip install accelerate pooch
    python benchmarks/baseline.py ../baseline

Training uses whole passages of SQuAD, with train and dev reduced by the same factor.
"""

import argparse
import shlex
import tempfile
from pathlib import Path
from statistics import median

from measuring import CHECKOUT, measure_command, print_measurement

from reader.data.loading import load_examples
from reader.data.splits import limit_questions
from reader.data.writing import write_squad

ASK = "ask 'Who was arrested at the airport?' --context 'Police arrested the pilot at the airport.'"
CARD = "--embedding distilbert --syn-prob 0.1"
ACCURATE = "--embedding deepset/tinyroberta-squad2 --layer 3 --hidden 128 --epochs 3"
_ASK_REPEATS = 9


def time_command(checkout: Path, command: str) -> float:
    with tempfile.TemporaryDirectory() as directory:
        seconds, _ = measure_command(command, directory, checkout)
    return seconds


def print_comparison(label: str, seconds: float, baseline_seconds: float, goal: str) -> None:
    label = f"{label}: {seconds:.2f} s against {baseline_seconds:.2f} s"
    print_measurement(label, baseline_seconds / seconds, "times as fast", goal)


def write_reduced_data(question_count: int, directory: Path) -> str:
    """Return the flags that name the files."""
    train, dev = load_examples("squad-train"), load_examples("squad-dev")
    write_squad(limit_questions(train, question_count), directory / "train.json")
    write_squad(limit_questions(dev, question_count * len(dev) // len(train)), directory / "dev.json")
    return shlex.join(["--train", str(directory / "train.json"), "--dev", str(directory / "dev.json")])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("baseline", type=Path, metavar="DIR")
    parser.add_argument("--questions", type=int, default=3000, metavar="N", help="to train on; 0 only asks")
    arguments = parser.parse_args()
    rounds = [
        [time_command(path, ASK) for path in (CHECKOUT, arguments.baseline)] for _ in range(_ASK_REPEATS)
    ]
    print_comparison("reader ask", *map(median, zip(*rounds, strict=True)), goal="1, then 2")
    if not arguments.questions:
        return
    with tempfile.TemporaryDirectory() as directory:
        train = f"train {write_reduced_data(arguments.questions, Path(directory))}"
        baseline_seconds = time_command(arguments.baseline, f"{train} {CARD}")
        for label, flags, goal in (("DistilBERT", CARD, "1.6; 2 with AVX2"), ("tinyroberta", ACCURATE, "2")):
            print_comparison(label, time_command(CHECKOUT, f"{train} {flags}"), baseline_seconds, goal)


if __name__ == "__main__":
    main()
