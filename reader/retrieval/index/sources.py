"""The source files of an index, and how they differ from its manifest."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from embeddings.errors import InputError
from reader.documents.loading import list_files, read_file
from reader.retrieval.index.records import DerivationVersions, FileRecord, Manifest, read_signature

_MAX_LISTED_NAMES = 3


class Listing(NamedTuple):
    """The files to index, each with its `Document.directories`, and the skipped entries by reason."""

    files: dict[Path, tuple[str, ...]]
    skipped: dict[str, list[Path]]


def list_sources(paths: Sequence[Path], index_directory: Path) -> Listing:
    """List what `read_documents` would. No file of the index has an extension that is parsed."""
    skipped: dict[str, list[Path]] = defaultdict(list)
    files = list_files(paths, skipped)
    resolved_directory = index_directory.resolve()
    for entries in skipped.values():
        entries[:] = [
            entry for entry in entries if resolved_directory not in (entry.resolve(), entry.parent.resolve())
        ]
    return Listing(files, skipped)


def is_unchanged(file: Path, record: FileRecord, derivation: DerivationVersions) -> bool:
    """Compare the signature, and then the content of a file that may only have been touched or copied."""
    signature = read_signature(file)
    try:
        return signature == record.signature or (
            signature[0] == record.signature[0]
            and derivation.compute_key(file, record.directories, read_file(file)) == record.key
        )
    except InputError:
        return False


def find_changes(manifest: Manifest) -> dict[str, list[Path]]:
    """Return the files that are changed, added and missing since the last update."""
    base = manifest.get_base_directory()
    paths = [path for path in manifest.list_paths() if path.exists()]
    # Keyed by string, because creating and hashing a `Path` for each record would slow down opening.
    files = {str(file): file for file in list_files(paths, defaultdict(list))}
    prefix = str(base) if base.parts else ""
    records = {os.path.join(prefix, record.name): record for record in manifest.files}  # noqa: PTH118
    return {
        "changed": [
            files[name]
            for name, record in records.items()
            if name in files and not is_unchanged(files[name], record, manifest.derivation)
        ],
        "added": [file for name, file in files.items() if name not in records],
        "missing": [Path(name) for name in records if name not in files],
    }


def describe_changes(changes: dict[str, list[Path]]) -> str:
    parts = []
    for kind, files in changes.items():
        names = [repr(str(file)) for file in files[:_MAX_LISTED_NAMES]]
        if files:
            parts.append(
                f"{len(files):,} {kind} ({', '.join(names)}{', ...' if len(files) > len(names) else ''})"
            )
    return ", ".join(parts)
