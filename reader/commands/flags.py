"""The flags that several sub-commands share."""

import argparse
from collections.abc import Sequence
from pathlib import Path

from embeddings.errors import InputError
from embeddings.options import NUMERICS
from embeddings.registry import ENCODER
from reader.asking.checks import DEFAULT_SHORTLIST_SIZE
from reader.utils.plugins import add_plugin_flag
lazy from embeddings.hub import prefetch_weights_digest
lazy from reader.asking.api import Reader
lazy from reader.models.directory import read_model_config


def parse_paths(values: Sequence[str]) -> list[Path]:
    """Reject "", as from an unset shell variable, which `Path` would take for the working directory."""
    if "" in values:
        raise InputError("a PATH is an empty string; name a file or a directory, such as .")
    return [Path(value) for value in values]


def add_columns_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--columns",
        nargs="+",
        default=(),
        metavar="FIELD=NAME",
        help="the data's own column names, as in: question=NAME context=NAME answer=NAME",
    )


def add_model_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--model",
        default="bundled",
        help="a run directory, or a question-answering model of the hub (default: bundled)",
    )


def add_inference_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `load_reader` reads, and `--plugin`."""
    parser.add_argument(
        "--rescore",
        action=argparse.BooleanOptionalAction,
        help="reread uncertain answers with the model's rescorer (default: if it has one)",
    )
    parser.add_argument(
        "--numerics",
        choices=NUMERICS,
        default="auto",
        help="the number format to compute in (default: auto, which suits the machine)",
    )
    parser.add_argument(
        "--device",
        default="auto",
        metavar="NAME",
        help="cpu, cuda or cuda:N (default: auto, CUDA if available)",
    )
    add_plugin_flag(parser)


def add_asking_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that `reader ask` and `reader serve` share."""
    add_model_flag(parser)
    add_inference_flags(parser)
    parser.add_argument(
        "--read-all",
        dest="shortlist",
        action="store_const",
        const=None,
        default=DEFAULT_SHORTLIST_SIZE,
        help="read every passage, and not only those that retrieval selects",
    )


def load_reader(model: str, arguments: argparse.Namespace, *, max_answer_tokens: int | None = None) -> Reader:
    """Import torch and load `model`. A command validates its other input first, which is much faster."""
    for part in read_model_config(model).embedding_parts:
        if part["name"] == ENCODER:  # Hashing takes a fifth of a second, which importing torch hides.
            prefetch_weights_digest(part["config"]["source"], part["config"]["revision"])
    return Reader.load(
        model,
        numerics=arguments.numerics,
        device=arguments.device,
        max_answer_tokens=max_answer_tokens,
        rescore=arguments.rescore,
    )
