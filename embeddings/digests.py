"""Digests of files."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from pathlib import Path

_CHUNK_BYTES = 2**24
"""A background thread waits for the GIL after each chunk, so file_digest's 256 KB would stall it."""


def compute_file_digest(path: Path) -> str:
    digest = hashlib.sha256()
    with path.open("rb") as file:
        while chunk := file.read(_CHUNK_BYTES):
            digest.update(chunk)
    return digest.hexdigest()


def get_cached_digest(path: Path, compute_digest: Callable[[Path], str] = compute_file_digest) -> str:
    """Compute a digest once for each version of the file. Weights and vector files are up to a gigabyte."""
    status = path.stat()
    return _digest_file_version(
        path.resolve(), compute_digest, status.st_size, status.st_mtime_ns, status.st_ctime_ns
    )


@lru_cache(maxsize=256)
def _digest_file_version(path: Path, compute_digest: Callable[[Path], str], *_version: int) -> str:
    return compute_digest(path)
