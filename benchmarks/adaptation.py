"""What `--init bundled` gains from a few labels of another domain, with and without the rescorer.

Each domain's labels and test questions are on different passages. The last epoch is kept, so the test
questions choose nothing. Runs and predictions are stored under --out: the same command resumes.
"""

import argparse
from collections.abc import Sequence
from pathlib import Path

from reader import Reader, train_reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.data.splits import hold_out, limit_questions
from reader.evaluation.json_output import serialize_summary
from reader.evaluation.predictions import read_predictions, write_predictions
from reader.evaluation.summary import SystemOutput, summarize_system

ROBUSTQA = "robustqa"
DOMAINS = ("sleepqa-dev", "nqopen-test", "mrqa-newsqa-dev", ROBUSTQA)
LABEL_COUNTS = (100, 400)
DEV_COUNT = 5  # Training needs a dev set, which has no effect here.


def split_domain(
    name: str, label_counts: Sequence[int], test_count: int
) -> tuple[list[list[Example]], list[Example]]:
    """Return a training set of each size, and the test set. RobustQA has its own split, of one size."""
    if name == ROBUSTQA:
        return [load_examples("robustqa-ood-train")], load_examples("robustqa-ood-val")
    examples = load_examples(name)
    pool, test = hold_out(
        examples, fraction=0.5, max_questions=min(test_count, len(examples) - max(label_counts))
    )
    return [limit_questions(pool, count) for count in label_counts], test


def predict_once(model: str | Path, examples: list[Example], path: Path, *, rescore: bool) -> SystemOutput:
    if not path.exists():
        answers = Reader.load(model, rescore=rescore).predict(examples)
        write_predictions(path, {key: answer.text for key, answer in answers.items()})
    return SystemOutput(str(model), read_predictions(path))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--init", default="bundled", help="a model with a rescorer; use a new --out for each")
    parser.add_argument("--domains", nargs="+", default=DOMAINS, metavar="DATA")
    parser.add_argument("--test-questions", type=int, default=300, metavar="N")
    parser.add_argument("--out", type=Path, default=Path("runs/adaptation"))
    arguments = parser.parse_args()
    print("| Domain | Labels | Test questions | Stages | Start F1 | Adapted F1 | Change (95%) |")
    print("|---|---|---|---|---|---|---|")
    for domain in arguments.domains:
        training_sets, test = split_domain(domain, LABEL_COUNTS, arguments.test_questions)
        directory = arguments.out / f"{Path(domain).name}-{len(test)}"
        for train in training_sets:
            run = directory / f"labels-{len(train)}"
            train_reader(train, test[:DEV_COUNT], output_directory=run, init=arguments.init, keep="last")
            for stages, rescore in (("both", True), ("first", False)):
                start = predict_once(
                    arguments.init, test, directory / f"start-{stages}.json", rescore=rescore
                )
                adapted = predict_once(run, test, directory / f"{run.name}-{stages}.json", rescore=rescore)
                summary = serialize_summary(summarize_system(test, adapted, start))
                change = summary["comparison"]["f1"]
                low, high = change["interval"]
                print(
                    f"| {domain} | {len(train)} | {len(test)} | {stages} "
                    f"| {summary['f1'] - change['points']:.1f} | {summary['f1']:.1f} "
                    f"| {change['points']:+.1f} ({low:+.1f} to {high:+.1f}) |",
                    flush=True,
                )


if __name__ == "__main__":
    main()
