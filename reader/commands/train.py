"""`reader train`"""

import argparse
import os
from pathlib import Path

from reader.training.api import train_reader
from reader.training.config import OPTION_TYPES
from reader.utils.arguments import add_option_flags, get_given_options
from reader.utils.plugins import add_plugin_flag


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage = "%(prog)s [--embedding NAME] [--train DATA...] [--dev DATA...] [--out DIR] [options]"
    parser.epilog = "Defaults shown are the fast recipe's; --recipe, --architecture and --init change them."
    parser.add_argument(
        "--out",
        dest="output_directory",
        type=Path,
        metavar="DIR",
        help="the run's directory (default: under runs/)",
    )
    add_plugin_flag(parser)
    add_option_flags(parser, *OPTION_TYPES)


def run_command(arguments: argparse.Namespace) -> None:
    result = train_reader(
        output_directory=arguments.output_directory, **get_given_options(arguments, *OPTION_TYPES)
    )
    if os.environ.get("RANK", "0") == "0":
        directory = arguments.output_directory or result.directory.relative_to(Path.cwd())
        print(
            "{}: epoch {kept_epoch}, dev EM {exact_match:.2f}, F1 {f1:.2f}".format(
                directory, **result.metrics
            )
        )
