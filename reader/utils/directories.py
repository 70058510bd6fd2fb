"""The directories of caches and downloads."""

import os
from pathlib import Path

from platformdirs import user_cache_path

from embeddings.errors import InputError


def expand_home_directory(path: str | Path) -> Path:
    """Expand a leading `~`. `Path.expanduser` raises for a file name such as `~draft.csv`."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def get_cache_directory() -> Path:
    """Return the directory of features and translations, which can be computed again."""
    return expand_home_directory(os.environ.get("READER_CACHE") or user_cache_path("bilstm-reader") / "cache")


def get_download_directory() -> Path:
    """Return the directory of downloaded datasets and word vectors, laid out like `$READER_DATA`."""
    return user_cache_path("bilstm-reader") / "data"


def get_cache_max_bytes() -> int:
    """Return the size limit of the feature cache."""
    gigabytes = os.environ.get("READER_CACHE_GB") or "20"
    if not gigabytes.replace(".", "", 1).isdecimal():
        raise InputError(f"$READER_CACHE_GB is '{gigabytes}'; set it to a number of gigabytes, such as 20")
    return int(float(gigabytes) * 1e9)
