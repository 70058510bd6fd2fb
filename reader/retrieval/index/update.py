"""Building an index, and updating it with the files that have changed."""

import json
import logging
import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tqdm import tqdm

from embeddings.errors import InputError, MissingFileError
from reader.documents.loading import parse_document, read_file, report_problems, resolve_named_files
from reader.retrieval.index.corpus import StoredCorpus
from reader.retrieval.index.database import IndexDatabase, check_index_directory, lock_database
from reader.retrieval.index.records import (
    MISSING_SIGNATURE,
    Entry,
    FileRecord,
    Manifest,
    create_entry,
    get_current_derivation,
    read_signature,
)
from reader.retrieval.index.sources import Listing, describe_changes, list_sources

logger = logging.getLogger(__name__)

COMMIT_INTERVAL_SECONDS = 1.0
"""Bounds the work that is lost if the process is killed, besides the current file."""


class UpdateSummary(NamedTuple):
    """The size of an index after an update, and the files that the update parsed and removed."""

    document_count: int
    passage_count: int
    parsed_count: int
    removed_count: int


def update_index(paths: Sequence[Path], output_directory: Path) -> UpdateSummary:
    """Make the index hold exactly the files of `paths`, which default to those of the last update."""
    # Checked before the directory is created, and again under the lock, which another update may have held.
    _resolve_paths(paths, check_index_directory(output_directory))
    with lock_database(output_directory) as database:
        previous = database.read_manifest()
        paths = _resolve_paths(paths, previous)
        listing = list_sources(paths, output_directory)
        previous_records = _map_records(previous)
        _check_emptied_directories(paths, listing, previous_records)

        is_compatible = previous and previous.derivation == get_current_derivation()
        writer = _EntryWriter(database, previous_records if is_compatible else {})
        records = _store_files(writer, listing, paths)
        # A drive may have been unmounted during the update.
        if any(record.signature == MISSING_SIGNATURE for record in records):
            remaining = list_sources(_resolve_paths(paths, previous), output_directory)
            _check_emptied_directories(paths, remaining, previous_records)
        manifest = Manifest(get_current_derivation(), str(Path.cwd()), tuple(map(str, paths)), records)
        corpus = StoredCorpus(database, manifest, output_directory)
        problems = writer.problems + _list_warnings(database, manifest)
        has_text = bool(corpus.passages) or any(document.text.strip() for document in corpus.documents)
        report_problems(paths, problems, listing.skipped, has_text=has_text)

        bm25 = None
        if not previous or previous.keys != manifest.keys:
            logger.info("Building BM25 for %s passages", f"{len(corpus.passages):,}")
            bm25 = corpus.bm25.serialize_bytes()
        removed_files = previous_records.keys() - _map_records(manifest).keys()
        database.publish_manifest(manifest, bm25, force_vacuum=bool(removed_files))
    if dropped_files := sorted(file for file in removed_files if file.exists()):
        logger.warning(
            "Files that are not in the given paths: %s; to keep them, name all the paths in each update",
            describe_changes({"removed": dropped_files}),
        )
    return UpdateSummary(len(corpus.documents), len(corpus.passages), writer.parsed_count, len(removed_files))


class _EntryWriter:
    """Parses the files that the database has no entry for, and commits their entries in batches."""

    def __init__(self, database: IndexDatabase, previous_records: dict[Path, FileRecord]) -> None:
        self._database, self._previous_records = database, previous_records
        self._derivation, self._stored_keys = get_current_derivation(), database.list_entry_keys()
        self._pending: dict[str, Entry] = {}
        self._commit_time = time.monotonic()
        self.problems: list[str] = []
        self.parsed_count = 0

    def store_file(self, file: Path, directories: tuple[str, ...], *, is_named: bool) -> FileRecord:
        """A bad file raises `InputError` if it `is_named`. Otherwise it is added to `problems`."""
        # The signature is read before the content, so that an edit in between is detected later.
        record = FileRecord(str(file), directories, read_signature(file), None)
        previous = self._previous_records.get(_normalize_path(file))
        if (
            previous
            and previous.key
            and (previous.directories, previous.signature) == (directories, record.signature)
        ):
            return record._replace(key=previous.key)
        try:
            data = read_file(file)
            key = self._derivation.compute_key(file, directories, data)
            document = None if key in self._stored_keys else parse_document(str(file), data, directories)
        except InputError as error:
            if is_named:
                raise
            self.problems.append(str(error))
            return record
        if document:
            self._pending[key] = create_entry(document)
            self._stored_keys.add(key)
            self.parsed_count += 1
            if time.monotonic() - self._commit_time >= COMMIT_INTERVAL_SECONDS:
                self.commit_entries()
        return record._replace(key=key)

    def commit_entries(self) -> None:
        entries, self._pending = self._pending, {}
        self._database.add_entries(entries)
        self._commit_time = time.monotonic()


def _store_files(writer: _EntryWriter, listing: Listing, paths: Sequence[Path]) -> tuple[FileRecord, ...]:
    named_files = resolve_named_files(paths)
    try:
        return tuple(
            writer.store_file(file, directories, is_named=bool(named_files) and file.resolve() in named_files)
            for file, directories in tqdm(listing.files.items(), "Indexing", unit="file", disable=None)
        )
    finally:
        writer.commit_entries()  # Also after Ctrl-C or an error, for the next run to resume from.


def _list_warnings(database: IndexDatabase, manifest: Manifest) -> list[str]:
    return [
        f"{record.name!r} {warning}"
        for record in manifest.files
        if record.key
        for warning in json.loads(database.read_field(record.key, "warnings"))
    ]


def _resolve_paths(paths: Sequence[Path], previous: Manifest | None) -> Sequence[Path]:
    if not paths:
        if not previous:
            raise InputError("nothing to index; name files or directories")
        paths = previous.list_paths()
    for path in paths:
        if not path.exists():
            raise MissingFileError(
                f"no file or directory {str(path)!r}, so nothing was changed; "
                "restore it, or name only the paths to index"
            )
        if not path.is_dir() and not path.is_file():
            raise InputError(f"{str(path)!r} is a pipe or a device; save its content to a file to index it")
    return paths


def _check_emptied_directories(
    paths: Sequence[Path], listing: Listing, previous_records: dict[Path, FileRecord]
) -> None:
    """An unmounted drive leaves an empty directory, which must not erase its part of the index."""
    previous_directories, directories = (
        {ancestor for parent in {file.parent for file in files} for ancestor in (parent, *parent.parents)}
        for files in (previous_records, map(_normalize_path, listing.files))
    )
    emptied_directories = previous_directories - directories
    for path in paths:
        if _normalize_path(path) in emptied_directories:
            raise InputError(
                f"{str(path)!r} has no documents now, so nothing was changed; mount or restore it, "
                "or to drop its text, name only the other paths or delete the index"
            )


def _map_records(manifest: Manifest | None) -> dict[Path, FileRecord]:
    if not manifest:
        return {}
    return {_normalize_path(Path(manifest.working_directory, file.name)): file for file in manifest.files}


def _normalize_path(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (`resolve` costs a system call for each component.)
