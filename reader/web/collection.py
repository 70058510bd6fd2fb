"""The files or the index that the server was started on."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from werkzeug.exceptions import ServiceUnavailable

from embeddings.errors import InputError
from reader.retrieval.index.database import read_index_version
lazy from reader.asking.api import Reader
lazy from reader.asking.documents import Documents


class Collection(NamedTuple):
    """The documents that answer a request that has none of its own."""

    name: str
    get_documents: Callable[[], Documents]
    """Returns a snapshot of the current version."""


class ReloadingIndex:
    """An index that is opened again after each finished update."""

    def __init__(self, reader: Reader, directory: Path) -> None:
        self._reader, self._directory, self._lock = reader, directory, threading.Lock()
        # The version is read first, so that an update during the opening is seen at the next call.
        self._version, self._documents = read_index_version(directory), reader.open_index(directory)

    def get_documents(self) -> Documents:
        """Fail if the index is gone or damaged: the old snapshot may hold text that its owner has deleted."""
        with self._lock:
            try:
                if (version := read_index_version(self._directory)) != self._version:
                    self._version, self._documents = version, self._reader.open_index(self._directory)
            except (InputError, OSError) as error:
                raise ServiceUnavailable(str(error)) from error
            return self._documents
