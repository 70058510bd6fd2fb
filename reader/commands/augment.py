"""`reader augment`: write labelled data and its variants as SQuAD JSON."""

import argparse
import logging
from pathlib import Path

from embeddings.errors import InputError
from reader.commands.flags import add_columns_flag
from reader.data.loading import load_examples
from reader.data.names import HELD_OUT_DATASETS
from reader.data.writing import check_output, write_squad
from reader.utils.arguments import add_option_flags, get_given_options
from reader.utils.plugins import add_plugin_flag
from reader.variants.augment import augment, check_transforms
from reader.variants.settings import VariantSettings

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "data", nargs="+", metavar="DATA", help="training files, directories or dataset names"
    )
    parser.add_argument("--out", required=True, type=Path, metavar="FILE.json", help="the file to write")
    add_columns_flag(parser)
    add_plugin_flag(parser)
    add_option_flags(parser, VariantSettings)


def run_command(arguments: argparse.Namespace) -> None:
    options = get_given_options(arguments, VariantSettings)
    settings = VariantSettings(**options)
    if options.keys().isdisjoint(("syn_prob", "backtranslate", "transform")):  # A sweep may start at 0.
        raise InputError("no transform is enabled; give `syn_prob`, `backtranslate` or `transform`")
    for source in arguments.data:
        if source in HELD_OUT_DATASETS:
            raise InputError(f"{source} is held out for scoring and is never augmented; give a training set")
    check_output(arguments.out, arguments.data)
    check_transforms(settings)
    examples = load_examples(arguments.data, columns=arguments.columns)
    augmented = augment(examples, settings)
    write_squad(augmented, arguments.out)
    variant_count = len(augmented) - len(examples)
    logger.info(f"wrote {len(examples):,} questions and {variant_count:,} variants to {arguments.out}")
