"""`reader ask`: answer one question or a list, from a string, files, directories or an index."""

import argparse
import json
import logging
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict
from pathlib import Path

from embeddings.errors import InputError
from reader.asking.answer_sheet import (
    QuestionResult,
    answer_questions,
    check_sheet_path,
    create_rows,
    write_rows,
)
from reader.asking.checks import check_options, check_question
from reader.asking.questions import read_questions
from reader.commands.ask_output import format_answers, sanitize_line
from reader.commands.flags import add_asking_flags, load_reader, parse_paths
from reader.documents.loading import read_documents
from reader.documents.schema import Document
from reader.inference.answers import MIN_CONFIDENT_SCORE
lazy from reader.retrieval.corpus import Corpus, MemoryCorpus
lazy from reader.retrieval.index.corpus import list_index_inputs, open_index

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s (QUESTION | --questions FILE) [PATH ... | --index DIR] [options]"
    question = parser.add_argument("question", metavar="QUESTION", help="in quotes")
    paths = parser.add_argument(
        "paths",
        nargs="+",
        default=[],
        metavar="PATH",
        help="text, Markdown, reStructuredText, HTML, Word, PDF, CSV or Excel",
    )
    # With nargs="?" and "*", argparse would refuse positional arguments that come after a flag.
    question.required = paths.required = False
    parser.add_argument("--context", metavar="TEXT", help="a text to read, with or without files")
    parser.add_argument("--index", type=Path, metavar="DIR", help="read what `reader index` stored")
    parser.add_argument(
        "--questions",
        type=Path,
        metavar="FILE",
        help="one question on each line, or a CSV file or workbook with a `question` column",
    )
    parser.add_argument("--per-file", action="store_true", help="ask each question of each file separately")
    parser.add_argument("--top-k", type=int, default=1, metavar="K", help="answers to show (default: 1)")
    parser.add_argument(
        "--min-score",
        type=float,
        default=0.0,
        metavar="S",
        help="leave out answers that score less, from 0 to 1",
    )
    output = parser.add_mutually_exclusive_group()
    output.add_argument("--json", action="store_true", help="print a list of answers as JSON")
    output.add_argument(
        "--out", dest="output_path", type=Path, metavar="FILE", help="write the answers as .csv or .jsonl"
    )
    add_asking_flags(parser)


def run_command(arguments: argparse.Namespace) -> None:
    if arguments.questions and arguments.question is not None:  # The first positional is then a path.
        arguments.paths = [arguments.question, *arguments.paths]
    arguments.paths = parse_paths(arguments.paths)
    _check_arguments(arguments)
    questions = read_questions(arguments.questions) if arguments.questions else [arguments.question]
    corpus = _load_corpus(arguments)

    reader = load_reader(arguments.model, arguments)
    # With one question, no passage is read twice, so its features are not worth their memory.
    documents = reader.open_corpus(corpus, keep_features=len(questions) > 1)
    results = answer_questions(
        reader,
        questions,
        documents,
        per_file=arguments.per_file,
        top_k=arguments.top_k,
        shortlist=arguments.shortlist,
    )
    if arguments.output_path:
        _write_results(results, arguments)
    elif arguments.json:
        _print_json(results, arguments)
    else:
        _print_results(results, documents.texts, arguments)


def _check_arguments(arguments: argparse.Namespace) -> None:
    if not arguments.questions:
        if arguments.question is None:
            raise InputError("nothing to ask; give a question in quotes, or a file of them with `questions`")
        check_question(arguments.question)
    check_options(arguments.top_k, arguments.min_score)
    has_sources = arguments.paths or arguments.context is not None
    if has_sources and arguments.index:
        raise InputError("`index` cannot be combined with paths or `context`; give one or the other")
    if not has_sources and not arguments.index:
        raise InputError(
            "nothing to read; name files or directories after the question, or give `context` or `index`"
        )
    if arguments.output_path:
        inputs = list_index_inputs(arguments.index) if arguments.index else arguments.paths
        check_sheet_path(arguments.output_path, filter(None, [arguments.questions, *inputs]))


def _load_corpus(arguments: argparse.Namespace) -> Corpus:
    if arguments.index:
        return open_index(arguments.index)
    documents = read_documents(arguments.paths)
    if arguments.context is not None:
        documents.append(Document(arguments.context))
    return MemoryCorpus(documents)


def _write_results(results: Iterable[QuestionResult], arguments: argparse.Namespace) -> None:
    rows = list(create_rows(results, arguments.min_score))
    write_rows(rows, arguments.output_path)
    confident_count = sum(bool(row["text"]) and row["score"] >= MIN_CONFIDENT_SCORE for row in rows)
    logger.info(
        "Wrote %s; rows with a confident answer (score %g or more): %s",
        arguments.output_path,
        MIN_CONFIDENT_SCORE,
        f"{confident_count:,} of {len(rows):,}",
    )


def _print_json(results: Iterable[QuestionResult], arguments: argparse.Namespace) -> None:
    if arguments.questions or arguments.per_file:
        rows = list(create_rows(results, arguments.min_score))
    else:
        (result,) = results
        rows = [asdict(answer) for answer in result.answers if answer.score >= arguments.min_score]
    print(json.dumps(rows, indent=2))


def _print_results(
    results: Iterable[QuestionResult], texts: Sequence[str], arguments: argparse.Namespace
) -> None:
    use_colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR")
    blocks = []
    for result in results:
        block = format_answers(result.answers, texts, arguments.min_score, use_colour=use_colour)
        if heading := ": ".join(filter(None, (result.file, arguments.questions and result.question))):
            block = f"# {sanitize_line(heading)}\n{block}"
        blocks.append(block)
    print("\n\n".join(blocks))
