"""The values that the API accepts as documents."""

import os
from collections.abc import Iterable, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from reader.documents.schema import Document
lazy from reader.documents.loading import read_documents

type Source = str | os.PathLike[str] | Document
"""A str is always a text, and a path is a file or a directory."""


def list_sources(sources: Source | Iterable[Source]) -> tuple[Source, ...]:
    if isinstance(sources, Mapping):
        raise TypeError("the documents are a dict; pass its values")
    is_collection = isinstance(sources, Iterable) and not isinstance(sources, str | bytes)
    items: tuple[Any, ...] = tuple(sources) if is_collection else (sources,)  # type: ignore[arg-type]
    for index, item in enumerate(items):
        if not isinstance(item, str | os.PathLike | Document):
            raise TypeError(f"document {index} is {type(item).__name__}; pass a text as a str, or a Path")
    return items


def load_sources(sources: Iterable[Any]) -> list[Document]:
    """Return the documents in order, with each directory replaced by its files."""
    documents: list[Document] = []
    for is_path, group in groupby(sources, key=lambda source: isinstance(source, os.PathLike)):
        if is_path:
            documents += read_documents([Path(path) for path in group])
        else:
            documents += [Document(source) if isinstance(source, str) else source for source in group]
    return documents
