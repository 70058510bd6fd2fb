"""What backtranslation adds when a reader adapts on a few hundred questions, apart from its extra steps.

    python benchmarks/backtranslation_study.py --init RUN --translator google/flan-t5-base --pivots fr

RUN must be trained on SQuAD alone, since the bundled model has trained on two of the domains. Labels and
test questions are on different passages, and the last epoch is kept. All seeds share one set of
translations. Variants, runs and predictions are stored under --out: the same command resumes.
"""

import argparse
import logging
from copy import replace
from pathlib import Path
from typing import Any

from adaptation import DEV_COUNT, ROBUSTQA, predict_once, split_domain
from measuring import print_table

from reader import train_reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.writing import write_squad
from reader.evaluation.metrics import ExampleScore, score_examples
from reader.experiments.scores import QuestionScores, RowScores
from reader.variants.augment import augment
from reader.variants.settings import VariantSettings

DOMAINS = ("tweetqa-train", "fairytaleqa-train", "mrqa-newsqa-dev", ROBUSTQA)
CONTROL = "originals"

type ScoresBySeed = list[list[ExampleScore]]


def load_domain(name: str, arguments: argparse.Namespace) -> tuple[list[Example], list[Example]]:
    """Return the training examples with their variants, and the test examples."""
    (train,), test = split_domain(name, [arguments.labels], arguments.test_questions)
    if not (path := arguments.out / name / "augmented.json").exists():
        settings = VariantSettings(
            backtranslate=arguments.variants, translator=arguments.translator, pivots=arguments.pivots
        )
        write_squad(augment(train, settings), path)
    return load_examples(path), test


def list_conditions(augmented: list[Example]) -> dict[str, dict[str, Any]]:
    """Return the keywords of `train_reader` for each condition."""
    originals = {example.id: example for example in augmented if not example.original}
    copies = [
        replace(originals[example.original], id=example.id, original=example.original)
        for example in augmented
        if example.original
    ]
    return {
        CONTROL: {"train": list(originals.values())},
        "variants-sampled": {"train": augmented},
        "variants-added": {"train": augmented, "variant_sampling": "all"},
        "copies-added": {"train": [*originals.values(), *copies], "variant_sampling": "all"},
    }


def score_model(model: str | Path, test: list[Example], path: Path) -> list[ExampleScore]:
    return score_examples(test, predict_once(model, test, path, rescore=False).predictions)


def score_domain(name: str, arguments: argparse.Namespace) -> dict[str, ScoresBySeed]:
    augmented, test = load_domain(name, arguments)
    directory = arguments.out / name
    scores = {"start": [score_model(arguments.init, test, directory / "start.json")] * len(arguments.seeds)}
    for condition, options in list_conditions(augmented).items():
        for seed in arguments.seeds:
            run = directory / f"{condition}-{seed}"
            options |= {"init": arguments.init, "rescore": False, "keep": "last", "seed": seed}
            train_reader(dev=test[:DEV_COUNT], output_directory=run, **options)
            scores.setdefault(condition, []).append(score_model(run, test, run.with_suffix(".json")))
    return scores


def format_cells(scores: dict[str, ScoresBySeed]) -> list[str]:
    """Return the question count, the control's F1, and every other condition's change with its interval."""
    rows = {name: RowScores(list(map(QuestionScores.pack_scores, seeds))) for name, seeds in scores.items()}
    control = rows.pop(CONTROL)
    changes = (row.compare_f1(control) for row in rows.values())
    return [
        str(control.estimate.question_count),
        f"{control.estimate.f1:.1f}",
        *("{:+.1f} ({:+.1f}, {:+.1f})".format(change.points, *change.interval) for change in changes),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", required=True, metavar="RUN")
    parser.add_argument("--domains", nargs="+", default=DOMAINS, metavar="DATA")
    parser.add_argument("--labels", type=int, default=300, metavar="N")
    parser.add_argument("--test-questions", type=int, default=1000, metavar="N")
    parser.add_argument("--variants", type=int, default=2, metavar="N", help="for each example")
    parser.add_argument("--translator", default=VariantSettings.translator)
    parser.add_argument("--pivots", nargs="+", default=VariantSettings.pivots)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default=Path("runs/backtranslation"))
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("reader.variants").setLevel(logging.INFO)
    domains = {name: score_domain(name, arguments) for name in arguments.domains}
    conditions = list(domains[arguments.domains[0]])
    domains["all"] = {
        condition: [
            [score for scores in domains.values() for score in scores[condition][index]]
            for index in range(len(arguments.seeds))
        ]
        for condition in conditions
    }
    print_table(
        ["Domain", "Questions", f"F1 of {CONTROL}", *(name for name in conditions if name != CONTROL)],
        ([name, *format_cells(scores)] for name, scores in domains.items()),
    )


if __name__ == "__main__":
    main()
