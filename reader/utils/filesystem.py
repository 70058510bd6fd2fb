"""Atomic writes: a killed process or a full disk leaves the old or the new content, never a partial file."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from embeddings.errors import InputError


@contextmanager
def write_atomically(path: Path) -> Iterator[BinaryIO]:
    """Yield a file that replaces `path`, or the target of that link, when the block succeeds.

    An existing file keeps its mode. A pipe or a device cannot be replaced, so it is written directly.
    """
    try:
        if path.exists() and not path.is_file():
            with path.open("wb") as file:
                yield file
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        temporary_path = target.with_name(f".{target.name}.{os.getpid()}.partial")
        try:
            temporary_path.touch(mode=0o600 if target.exists() else 0o666)
            with temporary_path.open("wb") as file:
                yield file
            if target.exists():
                shutil.copymode(target, temporary_path)
            temporary_path.replace(target)
        finally:
            temporary_path.unlink(missing_ok=True)
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, error.strerror, str(path)) from error  # Not the temporary file's name.


def write_text(path: Path, text: str) -> None:
    """Write UTF-8. A lone surrogate, as from a file name in another encoding, gets its JSON escape."""
    with write_atomically(path) as file:
        file.write(text.encode(errors="backslashreplace"))


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2) + "\n")


def check_output_path(path: Path, inputs: Iterable[Path | str]) -> None:
    """Refuse, before any work, an output file that cannot be written or would overwrite one of `inputs`.

    An input that is a directory protects the files in it.
    """
    if path.is_dir():
        raise InputError(f"{path} is a directory; name a file to write")
    target = path.resolve()
    if path.exists():
        for source in map(Path, inputs):
            if source.exists() and any(source.samefile(other) for other in (path, *target.parents)):
                raise InputError(f"{path} is also an input, which would be lost; write to another path")
        if not path.is_file():
            return
    directory = next(parent for parent in target.parents if parent.exists())
    if not directory.is_dir() or not os.access(directory, os.W_OK):
        raise InputError(f"cannot write {path}: {directory} is not a writable directory; choose another path")
