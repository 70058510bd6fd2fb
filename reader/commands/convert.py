"""`reader convert`: list every repair and skip, and write the repaired data as SQuAD JSON."""

import argparse
import logging
from pathlib import Path

from reader.commands.flags import add_columns_flag
from reader.data.loading import load_with_diagnostics
from reader.data.schema import format_cause_counts
from reader.data.writing import check_output, write_squad
from reader.utils.terminal import replace_control_characters

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", nargs="+", metavar="DATA", help="files, directories or dataset names")
    parser.add_argument(
        "--out", type=Path, metavar="FILE.json", help="where to write (default: only list repairs and skips)"
    )
    parser.add_argument(
        "--blank-is-impossible",
        action="store_true",
        help="a question without an answer is unanswerable, not unlabelled",
    )
    add_columns_flag(parser)
    parser.add_argument("--encoding", help="of the input, such as cp1252 or utf-16 (default: UTF-8)")


def run_command(arguments: argparse.Namespace) -> None:
    output_path = arguments.out
    if output_path:
        check_output(output_path, arguments.data)
    examples, diagnostics = load_with_diagnostics(
        arguments.data,
        blank_is_impossible=arguments.blank_is_impossible,
        columns=arguments.columns,
        encoding=arguments.encoding,
    )
    if output_path:
        write_squad(examples, output_path)
    for diagnostic in diagnostics:
        print(replace_control_characters(str(diagnostic)).replace("\n", " "))
    count = f"{len(examples):,} questions"
    summary = f"Wrote {count} to {output_path}" if output_path else f"Read {count}"
    logger.info("%s; %s", summary, format_cause_counts(diagnostics) or "nothing to repair")
