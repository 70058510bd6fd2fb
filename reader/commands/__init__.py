"""The `reader` command. Each sub-command is a module with `add_arguments` and `run_command`."""

import argparse
import errno
import io
import logging
import os
import re
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib import import_module

from tqdm import tqdm

from embeddings.errors import InputError, MissingExtraError
from reader.utils.arguments import ArgumentParser
from reader.utils.memory import configure_allocator, defer_garbage_collection
from reader.utils.plugins import load_plugins
from reader.utils.terminal import replace_control_characters

COMMANDS = {
    "ask": "answer questions from text, files, directories or an index",
    "index": "store a collection of documents, or update it",
    "serve": "answer questions on a local web page and over HTTP",
    "train": "train a reader",
    "evaluate": "score a model or a file of predictions",
    "convert": "repair labelled data and write it as SQuAD JSON",
    "augment": "add synonym and backtranslation variants to labelled data",
    "table": "run a list of experiments and tabulate them",
    "download": "fetch the models that asking needs, for offline use",
    "cache": "show or clear cached features and translations",
}
EXIT_BAD_INPUT = 2
EXIT_INTERRUPTED = 130
_FIX_BY_ERRNO = {
    # Windows reports a file that is open in another program, such as Excel, as EACCES.
    errno.EACCES: ("close it in other programs, " if sys.platform == "win32" else "")
    + "change its permissions, or choose another path",
    errno.EPERM: "change its permissions, or choose another path",
    errno.EROFS: "choose a path on a writable disk",
    errno.ENOSPC: "free some disk space, or choose another disk",
    errno.EDQUOT: "free some disk space, or choose another disk",
    errno.EISDIR: "name a file",
}


class _MessageFormatter(logging.Formatter):
    """Prints a library message for a terminal, with each `parameter` as the running command's flag."""

    def __init__(self) -> None:
        super().__init__()
        self.flag_by_parameter: dict[str, str] = {}

    def format(self, record: logging.LogRecord) -> str:
        return self.format_message(super().format(record))

    def format_message(self, message: str) -> str:
        message = re.sub(r"`(\w+)`", lambda match: self.flag_by_parameter.get(match[1], match[0]), message)
        return replace_control_characters(message)


def main(argv: Sequence[str] | None = None) -> int:
    """Run a sub-command and return its exit status."""
    configure_allocator()
    defer_garbage_collection()
    tqdm.set_lock(threading.RLock())  # The default lock is a named semaphore, which a signal leaks.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    formatter = _MessageFormatter()
    try:
        arguments = _parse_arguments(sys.argv[1:] if argv is None else list(argv))
        formatter.flag_by_parameter = arguments.flag_by_parameter
        with _log_to_stderr(formatter):
            load_plugins(getattr(arguments, "plugin", ()))
            return arguments.run_command(arguments) or 0
    except BrokenPipeError:  # As under `| head`. Python would raise it again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (InputError, MissingExtraError, OSError) as error:
        if os.environ.get("READER_DEBUG"):
            raise
        print(
            "error:", formatter.format_message(" ".join(_describe_error(error).split("\n"))), file=sys.stderr
        )
        return EXIT_BAD_INPUT
    except KeyboardInterrupt:
        return EXIT_INTERRUPTED


def _describe_error(error: Exception) -> str:
    if not isinstance(error, OSError) or error.errno is None:
        return str(error)
    fix = _FIX_BY_ERRNO.get(error.errno, "check the path")
    return f"{error.filename or 'cannot write the output'}: {str(error.strerror).lower()}; {fix}"


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = ArgumentParser(prog="reader", description="Extractive question answering on a CPU.")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        if argv[:1] == [name]:  # Importing only the chosen command keeps start-up short.
            module = import_module(f"reader.commands.{name}")
            module.add_arguments(subparser)
            flags = {
                action.dest: action.option_strings[0]
                for action in subparser._actions
                if action.option_strings
            }
            subparser.set_defaults(run_command=module.run_command, flag_by_parameter=flags)
    return parser.parse_args(argv)


@contextmanager
def _log_to_stderr(formatter: logging.Formatter) -> Iterator[None]:
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    loggers = [logging.getLogger(package) for package in ("reader", "embeddings", "augmentation")]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.addHandler(handler)
        # Under torchrun, the other processes would repeat each message.
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.removeHandler(handler)
            logger.setLevel(level)
