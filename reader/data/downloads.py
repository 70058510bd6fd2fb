"""Finding public data in `$READER_DATA` or among earlier downloads, and downloading it otherwise."""

import gzip
import hashlib
import logging
import os
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

lazy import nltk
lazy from filelock import FileLock

from embeddings.digests import compute_file_digest
from reader.utils.directories import expand_home_directory, get_download_directory
lazy from reader.data import transfer

logger = logging.getLogger(__name__)

type Extractor = Callable[[Path, Path], Mapping[str, Path]]
"""From a downloaded file and a temporary directory, to the paths to install, keyed by relative path."""

_CORRUPTION_ERRORS = (KeyError, EOFError, zlib.error, gzip.BadGzipFile, tarfile.TarError, zipfile.BadZipFile)


class Download(NamedTuple):
    """A file on the web, with its SHA-256 where one is known."""

    url: str
    sha256: str | None = None


GLOVE = Download(
    "https://huggingface.co/stanfordnlp/glove/resolve/main/glove.6B.zip",
    "6471382cdd837544bf3ac72497a38715e845897d265b2b424b4761832009c837",
)
GLOVE_FILE = "glove/glove.6B.300d.txt"
NLTK_URL = "https://raw.githubusercontent.com/nltk/nltk_data/gh-pages/packages"
NLTK_DIRECTORIES = {
    "wordnet": "corpora",
    "averaged_perceptron_tagger_eng": "taggers",
}


def list_data_directories() -> list[Path]:
    """Return the directories that are searched for data, in order."""
    configured = os.environ.get("READER_DATA")
    return (
        [expand_home_directory(configured), get_download_directory()]
        if configured
        else [get_download_directory()]
    )


def find_local_path(*relative_paths: str) -> Path | None:
    paths = (directory / relative for directory in list_data_directories() for relative in relative_paths)
    return next((path for path in paths if path.exists()), None)


def find_glove() -> Path:
    """Return the file of 300-dimensional GloVe 6B vectors, downloading it if necessary."""
    return find_local_path(GLOVE_FILE) or install_download(
        GLOVE, GLOVE_FILE, partial(_extract_zip, GLOVE_FILE)
    )


def require_nltk(*names: str) -> None:
    """Make these NLTK data packages loadable."""
    for directory in list_data_directories():
        if str(directory / "nltk_data") not in nltk.data.path:
            nltk.data.path.append(str(directory / "nltk_data"))
    for name in names:
        package = f"{NLTK_DIRECTORIES[name]}/{name}"
        # NLTK's own downloader leaves WordNet zipped, and reads it so.
        if not any(
            Path(root, package + suffix).exists() for root in nltk.data.path for suffix in ("", ".zip")
        ):
            relative_path = f"nltk_data/{package}"
            install_download(
                Download(f"{NLTK_URL}/{package}.zip"), relative_path, partial(_extract_zip, relative_path)
            )


def install_download(download: Download, relative_path: str, extract: Extractor | None = None) -> Path:
    """Download a file, or an archive to `extract`, and return `relative_path` in the download directory.

    Any failure becomes one error that gives its cause, and where to put the data manually.
    """
    root = get_download_directory()
    partial_path = root / ".partial" / hashlib.sha256(download.url.encode()).hexdigest()[:16]
    try:
        partial_path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(partial_path.with_suffix(".lock")):
            if not (root / relative_path).exists():  # Another process may have held the lock for it.
                _fetch_verified(download, partial_path)
                _install_files(partial_path, relative_path, extract)
    except OSError as error:
        step = f"unpack {Path(relative_path).name} from it to" if extract else "save it as"
        raise OSError(
            f"cannot download {download.url} ({error}); try again, "
            f"or download it yourself and {step} {list_data_directories()[0] / relative_path}"
        ) from error
    return root / relative_path


def _fetch_verified(download: Download, path: Path) -> None:
    if not download.sha256:  # Only a checksum can show that an earlier process's bytes are still valid.
        path.unlink(missing_ok=True)
    logger.info("Downloading %s", download.url)
    transfer.fetch_url(download.url, path)
    if download.sha256 and compute_file_digest(path) != download.sha256:
        path.unlink()
        raise transfer.DownloadError("its checksum is wrong: it was cut off, altered or replaced by a proxy")


def _install_files(downloaded: Path, relative_path: str, extract: Extractor | None) -> None:
    """Move each file or directory to its destination atomically, so that a partial one is never found."""
    try:
        with TemporaryDirectory(dir=downloaded.parent) as temporary_directory:
            if relative_path.endswith(".gz"):  # Without a checksum, a proxy's sign-in page would be kept.
                with gzip.open(downloaded) as content:
                    if not content.seek(0, os.SEEK_END):
                        raise EOFError("the response is empty")
            paths = extract(downloaded, Path(temporary_directory)) if extract else {relative_path: downloaded}
            if relative_path not in paths:
                raise KeyError(relative_path)
            for relative, path in paths.items():
                destination = get_download_directory() / relative
                destination.parent.mkdir(parents=True, exist_ok=True)
                if not destination.exists():
                    path.replace(destination)
    except _CORRUPTION_ERRORS as error:
        raise transfer.DownloadError(
            f"the response is cut off or is not the expected file: {error}"
        ) from error
    finally:
        downloaded.unlink(missing_ok=True)


def _extract_zip(relative_path: str, archive_path: Path, directory: Path) -> dict[str, Path]:
    """Extract the top-level file or directory that has the name of `relative_path`."""
    name = Path(relative_path).name
    with zipfile.ZipFile(archive_path) as archive:
        members = [member for member in archive.namelist() if member.partition("/")[0] == name]
        archive.extractall(directory, members)
    return {relative_path: directory / name} if members else {}
