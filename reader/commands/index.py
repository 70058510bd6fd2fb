"""`reader index`: store a collection for `reader ask --index`, or update it."""

import argparse
import logging
from pathlib import Path

from reader.commands.flags import parse_paths
from reader.retrieval.index.update import update_index

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "paths",
        nargs="*",
        metavar="PATH",
        help="all the files and directories to hold (default: those of the last update)",
    )
    parser.add_argument(
        "--out",
        dest="output_directory",
        type=Path,
        required=True,
        metavar="DIR",
        help="a new or empty directory, or an index to update",
    )


def run_command(arguments: argparse.Namespace) -> None:
    summary = update_index(parse_paths(arguments.paths), arguments.output_directory)
    counts = (f"{count:,}" for count in summary)
    logger.info(
        "Indexed in %s: documents %s, passages %s; files parsed %s, removed %s",
        arguments.output_directory,
        *counts,
    )
