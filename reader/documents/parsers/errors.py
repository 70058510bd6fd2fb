"""Converting the parsing libraries' exceptions, and adding a location to errors."""

from collections.abc import Iterator
from contextlib import contextmanager

from embeddings.errors import InputError


@contextmanager
def convert_parse_errors(format_name: str, fix: str) -> Iterator[None]:
    """Raise `InputError` for any failure of a library, which on a damaged file can be any exception type."""
    try:
        yield
    except InputError, ImportError:
        raise
    except Exception as error:
        raise InputError(f"cannot be parsed as {format_name} ({error!s:.100}); {fix}") from error


@contextmanager
def prefix_errors(prefix: str) -> Iterator[None]:
    """Start the message of an `InputError` with `prefix`, such as the file's name."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{prefix} {error}") from error.__cause__
