"""A key-value cache on disk, for features and translations.

SQLite's transactions make it safe to share between processes and to kill at any moment. Each operation opens
its own connection, so an idle cache holds no file descriptor and threads need no lock.
"""

import errno
import logging
import os
import sqlite3
import zlib
from collections.abc import Buffer, Iterable, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path

logger = logging.getLogger(__name__)

FEATURES_FILE = "features.sqlite"
_LOCK_TIMEOUT_SECONDS = 600
_EVICTION_BATCH_SIZE = 256
# fsync is unnecessary: the checksum detects what a power cut loses.
_SCHEMA = """PRAGMA page_size = 16384; PRAGMA synchronous = OFF; PRAGMA secure_delete = FAST;
    CREATE TABLE IF NOT EXISTS features
    (age INTEGER PRIMARY KEY AUTOINCREMENT, key BLOB UNIQUE, checksum INTEGER, data BLOB)"""
_USED_BYTES = """SELECT (page_count - freelist_count) * page_size
    FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""


class ReadOnlyCacheError(OSError):
    """The cache's file or directory is not writable."""


def create_private_directory(directory: Path) -> None:
    """Create `directory` for its owner alone. One that holds files already keeps its mode."""
    directory.mkdir(mode=0o700, parents=True, exist_ok=True)
    if not any(directory.iterdir()):
        with suppress(PermissionError):  # Another user's directory; the files in it are private regardless.
            directory.chmod(0o700)


class DiskCache:
    """Maps keys to bytes, in a file that only its owner can read.

    At `max_bytes`, the oldest entries that were written before this object was created are evicted.
    """

    def __init__(self, path: Path, max_bytes: float = float("inf")) -> None:
        self.path, self.max_bytes = path, max_bytes
        self._is_full = False
        self._pinned_keys: set[bytes] = set()
        self._last_evicted_age = 0
        with self._open_transaction("BEGIN IMMEDIATE") as database:
            database.execute("PRAGMA user_version = 0")  # A write, which fails now if the cache is read-only.
            (self._max_evictable_age,) = database.execute(
                "SELECT coalesce(max(age), 0) FROM features"
            ).fetchone()

    def pin_entries(self, keys: Iterable[bytes]) -> set[bytes]:
        """Return the cached subset of `keys`, and exclude it from eviction."""
        with self._open_transaction() as database:
            query = "SELECT 1 FROM features WHERE key = ?"
            cached_keys = {key for key in keys if database.execute(query, (key,)).fetchone()}
        self._pinned_keys |= cached_keys
        return cached_keys

    def read_entries(self, keys: Iterable[bytes]) -> dict[bytes, bytes]:
        """Return the entries that are present and match their checksums."""
        entries = {}
        with self._open_transaction() as database:
            for key in keys:
                row = database.execute("SELECT checksum, data FROM features WHERE key = ?", (key,)).fetchone()
                if row and row[0] == zlib.crc32(row[1]):
                    entries[key] = row[1]
        return entries

    def write_entries(self, entries: Mapping[bytes, Buffer]) -> bool:
        """Store all of `entries` and return True, or none if eviction cannot free enough space."""
        rows = [(key, zlib.crc32(data := bytes(value)), data) for key, value in entries.items()]
        with self._open_transaction("BEGIN IMMEDIATE") as database:
            self._evict_entries(database, sum(len(data) for _, _, data in rows))
            if not self._is_full:
                database.executemany("REPLACE INTO features (key, checksum, data) VALUES (?, ?, ?)", rows)
        return not self._is_full

    def _evict_entries(self, database: sqlite3.Connection, required_bytes: int) -> None:
        query = "SELECT age, key FROM features WHERE age > ? AND age <= ? ORDER BY age LIMIT ?"
        while (
            not self._is_full
            and database.execute(_USED_BYTES).fetchone()[0] + required_bytes > self.max_bytes
        ):
            parameters = (self._last_evicted_age, self._max_evictable_age, _EVICTION_BATCH_SIZE)
            if rows := database.execute(query, parameters).fetchall():
                unpinned = [(age,) for age, key in rows if key not in self._pinned_keys]
                database.executemany("DELETE FROM features WHERE age = ?", unpinned)
                self._last_evicted_age = rows[-1][0]
            else:
                self._is_full = True
                logger.warning(
                    "The feature cache is full, so some text is embedded again; raise $READER_CACHE_GB"
                )

    @contextmanager
    def _open_transaction(self, statement: str = "BEGIN") -> Iterator[sqlite3.Connection]:
        try:
            self._create_private_file()
            with closing(sqlite3.connect(self.path, timeout=_LOCK_TIMEOUT_SECONDS)) as database, database:
                database.executescript(_SCHEMA)
                database.execute(statement)
                yield database
        except sqlite3.DatabaseError as error:
            is_read_only = error.sqlite_errorcode & 0xFF in (sqlite3.SQLITE_READONLY, sqlite3.SQLITE_CANTOPEN)
            raise (ReadOnlyCacheError if is_read_only else OSError)(
                f"cannot use the cache {self.path} ({error}); free some disk space, "
                "run `reader cache --clear`, or set $READER_CACHE to another directory"
            ) from error

    def _create_private_file(self) -> None:
        """SQLite gives its journal the mode of this file."""
        try:
            if not self.path.exists():
                create_private_directory(self.path.parent)
                self.path.touch(mode=0o600)
            elif os.name == "posix" and self.path.stat().st_mode & 0o077:
                self.path.chmod(0o600)
        except OSError as error:
            if error.errno not in (errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOENT, errno.ENOTDIR):
                raise
            raise ReadOnlyCacheError(
                f"cannot write {self.path} ({error.strerror}); set $READER_CACHE to another directory"
            ) from error


def clear_cache(path: Path) -> None:
    """Empty the cache at `path` in a transaction, so that processes that are using it can continue."""
    if not path.exists():
        return
    try:
        with closing(sqlite3.connect(path, timeout=_LOCK_TIMEOUT_SECONDS)) as database:
            database.executescript(f"{_SCHEMA}; DELETE FROM features; VACUUM")
    except sqlite3.DatabaseError:  # Damaged, or the disk is too full for a journal.
        path.unlink()
        path.with_name(f"{path.name}-journal").unlink(missing_ok=True)
