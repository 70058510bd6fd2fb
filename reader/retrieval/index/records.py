"""What an index stores, and its encoding as JSON and safetensors, neither of which can hold code."""

import hashlib
import json
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, NamedTuple, Self

from safetensors.numpy import save

from reader.documents.passages import PASSAGE_FORMAT
from reader.documents.schema import Block, BlockType, Document
from reader.retrieval.corpus import MemoryCorpus
from reader.retrieval.models import DENSE_MODEL

MISSING_SIGNATURE = (-1, 0, 0)


class DerivationVersions(NamedTuple):
    """The versions that passages, BM25 terms and vectors were computed with."""

    passage_format: int
    dense_model: str
    dense_revision: str

    def compute_key(self, file: Path, directories: tuple[str, ...], data: bytes) -> str:
        """Return a digest of all that a file's `Entry` depends on, which excludes the collection's path."""
        digest = hashlib.sha256(json.dumps([self, directories, file.name]).encode())
        digest.update(data)
        return digest.hexdigest()


def get_current_derivation() -> DerivationVersions:
    return DerivationVersions(PASSAGE_FORMAT, DENSE_MODEL.name, DENSE_MODEL.revision)


class FileRecord(NamedTuple):
    """A source file as the last update found it."""

    name: str
    """The path, relative to `Manifest.working_directory` if it was given so."""
    directories: tuple[str, ...]
    signature: tuple[int, ...]
    key: str | None
    """Of its `Entry`; None if the file could not be parsed."""


def read_signature(file: Path) -> tuple[int, ...]:
    """Return the size and timestamps. ctime reveals an edit whose mtime was restored, as by `cp -p`."""
    try:
        status = file.stat()
    except OSError:  # Deleted since it was listed. Reading it reports the cause.
        return MISSING_SIGNATURE
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns


@dataclass(frozen=True)
class Manifest:
    """The collection as of the last finished update. Entries that it does not list are never queried."""

    derivation: DerivationVersions
    working_directory: str
    paths: tuple[str, ...]
    files: tuple[FileRecord, ...]

    @property
    def keys(self) -> list[str]:
        """The key of each document in turn."""
        return [file.key for file in self.files if file.key]

    def get_base_directory(self) -> Path:
        """Return the prefix that makes a stored path valid in this process's working directory."""
        return Path() if str(Path.cwd()) == self.working_directory else Path(self.working_directory)

    def list_paths(self) -> list[Path]:
        return [self.get_base_directory() / path for path in self.paths]

    def serialize_json(self) -> bytes:
        return _encode_json(vars(self))

    @classmethod
    def parse_json(cls, serialized: bytes) -> Self:
        stored = _decode_json(serialized)
        files = tuple(FileRecord(*file) for file in stored["files"])
        return cls(
            DerivationVersions(*stored["derivation"]), stored["working_directory"], stored["paths"], files
        )


class Entry(NamedTuple):
    """One parsed file. The passages and vectors can be derived again from `document`."""

    warnings: bytes
    """JSON: `Document.warnings`, without the file's path."""
    document: bytes
    passages: bytes
    """One line of JSON for each passage."""
    vectors: bytes
    """Safetensors: `vectors` [passages, dimensions]."""


def create_entry(document: Document) -> Entry:
    corpus = MemoryCorpus([document])
    warnings = [warning.removeprefix(f"{document.name!r} ") for warning in document.warnings]
    return Entry(
        _encode_json(warnings),
        serialize_document(document),
        "\n".join(passage.serialize_json() for passage in corpus.passages).encode(),
        save({"vectors": corpus.vectors}),
    )


def serialize_document(document: Document) -> bytes:
    """Encode by field name, so that a field that is added later, with a default, needs no migration."""
    stored = _select_fields(document) | {"blocks": list(map(_select_fields, document.blocks))}
    return _encode_json({name: value for name, value in stored.items() if name not in ("name", "warnings")})


def parse_stored_document(serialized: bytes, name: str) -> Document:
    stored = _decode_json(serialized)
    stored["blocks"] = tuple(
        Block(**block | {"type": BlockType(block["type"])}) for block in stored["blocks"]
    )
    return Document(**stored, name=name)


def _select_fields(instance: Document | Block) -> dict[str, Any]:
    """Return the fields that differ from their defaults."""
    return {
        field.name: value
        for field in fields(instance)
        if (value := getattr(instance, field.name)) != field.default
    }


def _encode_json(value: object) -> bytes:
    # A file's name or a PDF's text can hold a lone surrogate. `json.loads` decodes with this handler.
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="surrogatepass")


def _decode_json(serialized: bytes) -> dict[str, Any]:
    return json.loads(
        serialized, object_pairs_hook=lambda pairs: {key: _convert_lists(value) for key, value in pairs}
    )


def _convert_lists(value: Any) -> Any:
    return tuple(map(_convert_lists, value)) if isinstance(value, list) else value
