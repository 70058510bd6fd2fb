"""`reader evaluate`: score a model or a file of predictions."""

import argparse
import json
import logging
from collections.abc import Sequence
from pathlib import Path

from embeddings.errors import InputError
from reader.commands.flags import add_columns_flag, add_inference_flags, load_reader
from reader.data.loading import load_examples
from reader.data.schema import Example
from reader.evaluation.api import run_reader
from reader.evaluation.json_output import serialize_summary, serialize_unlabelled
from reader.evaluation.predictions import (
    PREDICTION_SUFFIXES,
    get_predictions_format,
    read_predictions,
    write_predictions,
)
from reader.evaluation.report import write_report
from reader.evaluation.summary import SystemOutput, summarize_system
from reader.evaluation.text_output import format_summary
from reader.inference.answers import check_min_score
from reader.utils.directories import expand_home_directory
from reader.utils.filesystem import check_output_path

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    system = parser.add_mutually_exclusive_group(required=True)
    system.add_argument("--model", metavar="DIR", help="a run directory, a hub QA model, or bundled")
    system.add_argument("--predictions", type=Path, metavar="FILE", help="answers in .json, .jsonl or .csv")
    add = parser.add_argument
    add("--data", nargs="+", default=["squad-dev"], help="files, directories or names (default: squad-dev)")
    add_columns_flag(parser)
    add("--blank-is-impossible", action="store_true", help="a blank answer means that there is none")
    add("--against", metavar="DIR_OR_FILE", help="another model or file of predictions to compare with")
    add("--min-score", type=float, default=0.0, metavar="S", help="abstain below this score (default: 0)")
    add("--max-answer-tokens", type=int, metavar="N", help="the longest answer (default: the model's limit)")
    add("--save-predictions", type=Path, metavar="FILE", help="write the answers as .json, .jsonl or .csv")
    add("--report", type=Path, metavar="FILE.html", help="write a page of charts and errors")
    add("--json", action="store_true", help="print one JSON object")
    add_inference_flags(parser)


def run_command(arguments: argparse.Namespace) -> None:
    _check_model_options(arguments)
    _check_outputs(arguments)
    examples = load_examples(
        arguments.data, blank_is_impossible=arguments.blank_is_impossible, columns=arguments.columns
    )
    has_labels = any(example.labelled for example in examples)
    if not has_labels and (arguments.report or arguments.against or not arguments.save_predictions):
        raise InputError(
            f"{' '.join(arguments.data)} has no answers to score against; "
            "use --save-predictions FILE, without --report or --against, to answer its questions"
        )

    # Read the baseline's file first, so that an error in it is reported before the slow inference.
    baseline = _read_output(Path(arguments.against), examples) if _is_file_name(arguments.against) else None
    if arguments.predictions:
        system = _read_output(arguments.predictions, examples)
    else:
        system = _run_model(arguments.model, examples, arguments)
    if arguments.save_predictions:
        write_predictions(arguments.save_predictions, system.predictions)
        logger.info("Wrote %d predictions to %s", len(system.predictions), arguments.save_predictions)
    if not has_labels:
        message = f"{len(examples)} unlabelled questions; no scores."
        print(json.dumps(serialize_unlabelled(len(examples))) if arguments.json else message)
        return
    if arguments.against and not baseline:
        baseline = _run_model(arguments.against, examples, arguments)

    summary = summarize_system(examples, system, baseline)
    print(json.dumps(serialize_summary(summary)) if arguments.json else format_summary(summary))
    if arguments.report:
        write_report(arguments.report, summary, ", ".join(arguments.data))
        logger.info("Wrote the report to %s", arguments.report)


def _is_file_name(name: str | None) -> bool:
    return name is not None and (Path(name).is_file() or Path(name).suffix.lower() in PREDICTION_SUFFIXES)


def _list_models(arguments: argparse.Namespace) -> list[str]:
    names = (arguments.model, None if _is_file_name(arguments.against) else arguments.against)
    return [name for name in names if name is not None]


def _read_output(path: Path, examples: Sequence[Example]) -> SystemOutput:
    predictions = read_predictions(path)
    if missing := [example.id for example in examples if example.labelled and example.id not in predictions]:
        logger.warning("%s lacks %d ids, such as %r; they score 0", path, len(missing), missing[0])
    if unknown := predictions.keys() - {example.id for example in examples}:
        logger.warning("%s has %d ids that the data lacks, such as %r", path, len(unknown), min(unknown))
    return SystemOutput(str(path), predictions)


def _run_model(name: str, examples: Sequence[Example], arguments: argparse.Namespace) -> SystemOutput:
    reader = load_reader(name, arguments, max_answer_tokens=arguments.max_answer_tokens)
    return run_reader(reader, examples, min_score=arguments.min_score, name=name)


def _check_model_options(arguments: argparse.Namespace) -> None:
    check_min_score(arguments.min_score)
    if not _list_models(arguments) and (arguments.min_score or arguments.max_answer_tokens is not None):
        raise InputError(
            "`min_score` and `max_answer_tokens` cannot change a predictions file; omit them, or give `model`"
        )
    if not _list_models(arguments) and arguments.rescore is not None:
        raise InputError(
            "--rescore and --no-rescore cannot change a predictions file; omit them, or give `model`"
        )


def _check_outputs(arguments: argparse.Namespace) -> None:
    if arguments.save_predictions:
        get_predictions_format(arguments.save_predictions)
    if arguments.report and arguments.report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{arguments.report}: the report is a web page; end its name with .html")
    inputs = [expand_home_directory(source) for source in arguments.data]
    inputs += [Path(name) for name in (arguments.predictions, arguments.against) if _is_file_name(name)]
    # Not the whole model directory, so that a report or a CSV file in it can be written again.
    inputs += [path for name in _list_models(arguments) for path in Path(name).glob("*.json")]
    for output in filter(None, (arguments.save_predictions, arguments.report)):
        check_output_path(output, inputs)
