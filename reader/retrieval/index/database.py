"""The SQLite file of an index.

An update first adds entries, which queries ignore, and then publishes a manifest that lists them, in one
transaction. A query copies the published state to memory in one transaction and closes the file. No file is
ever replaced or deleted while open, which Windows forbids. The rollback journal, unlike a write-ahead log,
is deleted at each commit, so it retains no old text.
"""

import logging
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from embeddings.errors import InputError, MissingFileError
from reader.retrieval.index.records import Entry, Manifest

logger = logging.getLogger(__name__)

FORMAT_VERSION = 1
DATABASE_FILE, LOCK_FILE = "index.sqlite", "update.lock"
_APPLICATION_ID = int.from_bytes(b"BLRI")
_BUSY_TIMEOUT_SECONDS = 120
_SCHEMA = f"""BEGIN IMMEDIATE;
    PRAGMA application_id = {_APPLICATION_ID}; PRAGMA user_version = {FORMAT_VERSION};
    CREATE TABLE IF NOT EXISTS blobs (key TEXT, field TEXT, checksum INTEGER, data BLOB, UNIQUE (key, field));
    COMMIT"""
_PUBLISHED_KEY = "published"
"""The key of the manifest and BM25. Any other key is that of an `Entry`."""
_VACUUM_PENDING_FIELD = "vacuum_pending"


class IndexDatabase:
    """An open connection. Every value is a checksummed blob, addressed by a key and a field."""

    def __init__(self, connection: sqlite3.Connection, directory: Path) -> None:
        self._connection, self._directory = connection, directory

    def check_format(self) -> bool:
        """Return whether the schema exists, and refuse another program's database or a newer format."""
        query = "SELECT * FROM pragma_application_id, pragma_user_version, pragma_page_count"
        application_id, version, page_count = self._connection.execute(query).fetchone()
        if page_count and application_id != _APPLICATION_ID:
            raise InputError(f"{self._directory} is not an index, but holds other files; name another path")
        if version > FORMAT_VERSION:
            raise InputError(
                f"the index {self._directory} has format {version}, and this release reads up to "
                f"{FORMAT_VERSION}; upgrade bilstm-reader"
            )
        return bool(page_count)

    def create_schema(self) -> None:
        self._connection.executescript(_SCHEMA)

    @contextmanager
    def open_transaction(self, *, write: bool = False) -> Iterator[None]:
        with self._connection:
            self._connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield

    def read_manifest(self) -> Manifest | None:
        """Return None until the first update has finished."""
        if not self.check_format() or not self._has_field(_PUBLISHED_KEY, "manifest"):
            return None
        return Manifest.parse_json(self.read_field(_PUBLISHED_KEY, "manifest"))

    def read_manifest_checksum(self) -> int | None:
        query = "SELECT max(checksum) FROM blobs WHERE key = ? AND field = 'manifest'"
        return (
            self._connection.execute(query, (_PUBLISHED_KEY,)).fetchone()[0] if self.check_format() else None
        )

    def read_bm25(self) -> bytes:
        return self.read_field(_PUBLISHED_KEY, "bm25")

    def read_field(self, key: str, field: str) -> bytes:
        # The row's own key is compared too, because a damaged b-tree can point to another valid row.
        query = """SELECT checksum, data FROM blobs NOT INDEXED WHERE key = :key AND field = :field
            AND rowid = (SELECT rowid FROM blobs WHERE key = :key AND field = :field)"""
        row = self._connection.execute(query, {"key": key, "field": field}).fetchone()
        if row is None or not isinstance(row[1], bytes) or row[0] != zlib.crc32(row[1]):
            raise _create_damage_error(self._directory, f"bad checksum for {field!r}")
        return row[1]

    def list_entry_keys(self) -> set[str]:
        return {key for (key,) in self._connection.execute("SELECT key FROM blobs WHERE field = 'document'")}

    def add_entries(self, entries: Mapping[str, Entry]) -> None:
        with self.open_transaction(write=True):
            for key, entry in entries.items():
                self._write_fields(key, entry._asdict().items())

    def publish_manifest(self, manifest: Manifest, bm25: bytes | None, *, force_vacuum: bool) -> None:
        """Make `manifest` the state that queries see, and erase all else. None keeps the stored `bm25`."""
        with self.open_transaction(write=True):
            obsolete_keys = self.list_entry_keys() - set(manifest.keys)
            self._connection.executemany("DELETE FROM blobs WHERE key = ?", zip(obsolete_keys))
            self._write_fields(_PUBLISHED_KEY, [("manifest", manifest.serialize_json())])
            if bm25 is not None:
                self._write_fields(_PUBLISHED_KEY, [("bm25", bm25)])
            if obsolete_keys or force_vacuum:
                # Stored, so that the next update vacuums if this one is killed.
                self._write_fields(_PUBLISHED_KEY, [(_VACUUM_PENDING_FIELD, b"")])
        if self._has_field(_PUBLISHED_KEY, _VACUUM_PENDING_FIELD):
            # secure_delete misses the copies of rows that rebalancing leaves in the gaps of b-tree pages.
            self._connection.execute("VACUUM")
            self._connection.execute(
                "DELETE FROM blobs WHERE key = ? AND field = ?", (_PUBLISHED_KEY, _VACUUM_PENDING_FIELD)
            )

    def _has_field(self, key: str, field: str) -> bool:
        query = "SELECT 1 FROM blobs WHERE key = ? AND field = ?"
        return self._connection.execute(query, (key, field)).fetchone() is not None

    def _write_fields(self, key: str, items: Iterable[tuple[str, bytes]]) -> None:
        rows = ((key, field, zlib.crc32(data), data) for field, data in items)
        self._connection.executemany("REPLACE INTO blobs VALUES (?, ?, ?, ?)", rows)


@contextmanager
def open_database(directory: Path) -> Iterator[IndexDatabase]:
    """Connect to an existing index, and report SQLite's errors with a fix."""
    path = directory / DATABASE_FILE
    if not path.is_file():
        if directory.is_dir():
            next(directory.iterdir(), None)  # Raises `PermissionError` for another user's index.
        raise MissingFileError(f"{directory} is not an index; build one with reader index PATH --out DIR")
    try:
        # Even a query opens for writing, where permitted, to roll back the journal of a killed update.
        with closing(
            sqlite3.connect(path, timeout=_BUSY_TIMEOUT_SECONDS, isolation_level=None)
        ) as connection:
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_TRUSTED_SCHEMA, False)
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_TRIGGER, False)
            connection.setconfig(sqlite3.SQLITE_DBCONFIG_ENABLE_VIEW, False)
            # With temp_store on disk, VACUUM would copy the text to the system's temporary directory.
            connection.executescript("PRAGMA secure_delete = ON; PRAGMA temp_store = MEMORY")
            yield IndexDatabase(connection, directory)
    except UnicodeDecodeError as error:  # SQLite's message quotes the damaged schema.
        raise _create_damage_error(directory, "invalid UTF-8 in its schema") from error
    except sqlite3.DatabaseError as error:
        # A stored key that is not UTF-8 is reported by Python's driver, without an error code.
        match getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT) & 0xFF:
            case sqlite3.SQLITE_CORRUPT | sqlite3.SQLITE_NOTADB | sqlite3.SQLITE_ERROR:
                raise _create_damage_error(directory, str(error)) from error
            case sqlite3.SQLITE_BUSY:
                fix = "wait for the process that has it open"
            case sqlite3.SQLITE_TOOBIG:
                fix = "split the collection into several indexes"
            case _:
                fix = "check its permissions and the free disk space"
        raise OSError(f"cannot use the index {directory} ({error}); {fix}") from error


def read_index_version(directory: Path) -> int | None:
    """Return a value that changes with the published state, and is cheap enough to read for each question."""
    with open_database(directory) as database:
        return database.read_manifest_checksum()


def check_index_directory(directory: Path) -> Manifest | None:
    """Refuse an output directory that holds anything but an index, and return the manifest if it has one."""
    if (directory / DATABASE_FILE).is_file():
        with open_database(directory) as database, database.open_transaction():
            return database.read_manifest()
    if directory.exists() and (
        not directory.is_dir() or {path.name for path in directory.iterdir()} - {LOCK_FILE, ".DS_Store"}
    ):
        raise InputError(
            f"{directory} exists and is not an index; give `output_directory` a new or empty directory"
        )
    return None


@contextmanager
def lock_database(directory: Path) -> Iterator[IndexDatabase]:
    """Create the index if it is new, and exclude other updates. A killed process's lock is released."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    directory.chmod(0o700)
    lock = FileLock(directory / LOCK_FILE, mode=0o600)
    try:
        acquired = lock.acquire(blocking=False)
    except Timeout:
        logger.info("Waiting for another process to finish updating %s", directory)
        acquired = lock.acquire()
    with acquired:
        if not (path := directory / DATABASE_FILE).exists():
            path.touch(mode=0o600)
        path.chmod(0o600)  # SQLite gives its journal the same mode.
        with open_database(directory) as database:
            if not database.check_format():
                database.create_schema()
            yield database


def _create_damage_error(directory: Path, cause: str) -> InputError:
    return InputError(
        f"{directory / DATABASE_FILE} is damaged or is not an index ({cause}); "
        "build the index again in a new directory"
    )
