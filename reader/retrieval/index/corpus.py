"""Opening an index as a `Corpus`."""

import logging
import shlex
from functools import lru_cache
from itertools import accumulate, chain, pairwise
from pathlib import Path

import numpy as np
from safetensors.numpy import load

from embeddings.errors import InputError
from reader.documents.passages import Passage
from reader.documents.schema import Document
from reader.retrieval.corpus import MemoryCorpus
from reader.retrieval.index.database import IndexDatabase, open_database
from reader.retrieval.index.records import (
    Manifest,
    get_current_derivation,
    parse_stored_document,
    read_signature,
)
from reader.retrieval.index.sources import describe_changes, find_changes, is_unchanged
from reader.utils.sequences import LazySequence
lazy from reader.retrieval.bm25 import BM25Index

logger = logging.getLogger(__name__)

_MAX_DECODED_DOCUMENTS = 256


class StoredCorpus(MemoryCorpus):
    """A snapshot of an index in memory. Documents and passages stay encoded until they are read.

    What is not stored, `MemoryCorpus` computes from them.
    """

    def __init__(self, database: IndexDatabase, manifest: Manifest, directory: Path) -> None:
        self.manifest, self._directory, self._base = manifest, directory, manifest.get_base_directory()
        self._records = [record for record in manifest.files if record.key]
        self._stale_files: set[Path] = set()
        serialized = [database.read_field(key, "document") for key in manifest.keys]
        base, records = self._base, self._records
        self._decode_document = lru_cache(_MAX_DECODED_DOCUMENTS)(
            lambda index: parse_stored_document(serialized[index], str(base / records[index].name))
        )
        self.documents = LazySequence(len(serialized), self._get_document)
        lines = [database.read_field(key, "passages").splitlines() for key in manifest.keys]
        all_lines = list(chain.from_iterable(lines))
        self.passages = LazySequence(
            len(all_lines), lambda index: Passage.parse_json(all_lines[index].decode())
        )
        self.passage_starts = [0, *accumulate(map(len, lines))]

    def load_retrieval_arrays(self, database: IndexDatabase) -> None:
        self.bm25 = BM25Index.parse_bytes(database.read_bm25())
        for key, (start, end) in zip(self.manifest.keys, pairwise(self.passage_starts), strict=True):
            rows = load(database.read_field(key, "vectors"))["vectors"]
            if start == 0:  # Filled in place, because concatenation would hold every vector twice.
                self.vectors = np.empty_like(rows, shape=(len(self.passages), rows.shape[1]))
            self.vectors[start:end] = rows

    def log_source_changes(self, changes: dict[str, list[Path]]) -> None:
        if description := describe_changes(changes):
            self._stale_files.update(*changes.values())
            logger.warning(
                "The index is stale, as source files have changed since it was built: %s; update it with %s",
                description,
                _format_update_command(self._directory),
            )

    def _get_document(self, index: int) -> Document:
        """Check the source again, because a server keeps its snapshot for days."""
        record = self._records[index]
        file = Path(self.manifest.working_directory, record.name)
        name = self._base / record.name
        if name not in self._stale_files:
            signature = read_signature(file)
            if is_unchanged(file, record, self.manifest.derivation):
                self._records[index] = record._replace(signature=signature)  # Hash a touched file only once.
            else:
                self.log_source_changes({"changed" if file.exists() else "missing": [name]})
        return self._decode_document(index)


def list_index_inputs(directory: Path) -> list[Path]:
    """Return the index's directory and source paths, which no output may overwrite."""
    with open_database(directory) as database, database.open_transaction():
        manifest = _read_finished_manifest(database, directory)
    return [directory, *manifest.list_paths()]


def open_index(directory: Path) -> MemoryCorpus:
    """Return the collection as of the last finished update, and warn if its sources have changed since."""
    with open_database(directory) as database, database.open_transaction():
        manifest = _read_finished_manifest(database, directory)
        _check_dense_model(manifest, directory)
        corpus = StoredCorpus(database, manifest, directory)
        if is_current := manifest.derivation == get_current_derivation():
            corpus.load_retrieval_arrays(database)
    corpus.log_source_changes(find_changes(manifest))
    if is_current:
        return corpus
    logger.warning(
        "The index has the passages of another release, so they are computed again on each opening; "
        "store them with %s",
        _format_update_command(directory),
    )
    return MemoryCorpus(corpus.documents)


def _read_finished_manifest(database: IndexDatabase, directory: Path) -> Manifest:
    if manifest := database.read_manifest():
        return manifest
    raise InputError(
        f"the first build of the index {directory} has not finished; wait for it, or run reader index again"
    )


def _check_dense_model(manifest: Manifest, directory: Path) -> None:
    stored, current = (
        f"{derivation.dense_model!r} at revision {derivation.dense_revision}"
        for derivation in (manifest.derivation, get_current_derivation())
    )
    if stored != current:
        raise InputError(
            f"the index {directory} was built for the retrieval model {stored}, not for {current}; "
            f"update it with {_format_update_command(directory)}"
        )


def _format_update_command(directory: Path) -> str:
    return f"reader index --out {shlex.quote(str(directory))}"
