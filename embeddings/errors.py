"""The exceptions that report bad input. Any other `ValueError` is a bug."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """An invalid argument or file. The message gives the cause and the fix, in one line.

    It names a parameter in backticks, as in "`batch_size` is 0". The commands print that as `--batch-size`.
    """


class MissingFileError(InputError, FileNotFoundError):
    """A file, directory or model that was named does not exist."""


class MissingExtraError(ImportError):
    """An optional dependency is not installed."""


@contextmanager
def require_extra(extra: str) -> Iterator[None]:
    """Report a failed import in the block with the command that installs `extra`."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise MissingExtraError(f'{error.name} is not installed; run pip install ".[{extra}]"') from error
