"""The translation cache: a database of round trips, and a directory for each converted model."""

import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

lazy from filelock import FileLock

from augmentation.seeding import compute_digest
from embeddings.cache import DiskCache, clear_cache, create_private_directory

_DATABASE = "translations/translations.sqlite"
_LEGACY_FILES = ("translations/round-trips.sqlite", "translations/round-trips.sqlite-journal")
_MODELS_DIRECTORY = "translations/models"
_MODEL_DIRECTORY_NAME = re.compile(r"[0-9a-f]{32}(\.partial)?")
_WEIGHTS_FILE = "model.bin"


def open_translation_cache(cache_directory: Path) -> DiskCache:
    create_private_directory(cache_directory)
    return DiskCache(cache_directory / _DATABASE)


def list_translation_files(cache_directory: Path) -> list[Path]:
    return [path for name in (_DATABASE, *_LEGACY_FILES) if (path := cache_directory / name).is_file()]


def clear_translations(cache_directory: Path) -> None:
    clear_cache(cache_directory / _DATABASE)
    for name in _LEGACY_FILES:
        (cache_directory / name).unlink(missing_ok=True)


def compute_model_fingerprint(model: str) -> str:
    """Return a digest of a hub id, or of the names, sizes and modification times of a directory's files."""
    if not Path(model).is_dir():
        return compute_digest(model)
    stats = {path.name: path.stat() for path in sorted(Path(model).iterdir())}
    return compute_digest(*(f"{name} {stat.st_size} {stat.st_mtime_ns}" for name, stat in stats.items()))


@contextmanager
def lock_converted_model(
    cache_directory: Path, model: str, convert_model: Callable[[str, Path], None]
) -> Iterator[Path]:
    """Yield the directory of the converted `model`, calling `convert_model` first if it is not cached.

    `clear_converted_models` waits for the block to end.
    """
    directory = cache_directory / _MODELS_DIRECTORY / compute_model_fingerprint(model)
    create_private_directory(directory.parent)
    with _create_lock(directory):
        if not (directory / _WEIGHTS_FILE).exists():
            temporary_directory = directory.with_suffix(".partial")
            for stale_directory in (directory, temporary_directory):
                shutil.rmtree(stale_directory, ignore_errors=True)
            temporary_directory.mkdir(mode=0o700)
            try:
                convert_model(model, temporary_directory / "model")
                _restrict_permissions(temporary_directory)
                (temporary_directory / "model").rename(directory)
            finally:
                shutil.rmtree(temporary_directory, ignore_errors=True)
        elif directory.stat().st_mode & 0o077:
            _restrict_permissions(directory)
        yield directory


def list_converted_model_files(cache_directory: Path) -> list[Path]:
    directories = _list_model_directories(cache_directory)
    return [path for directory in directories for path in directory.rglob("*") if path.is_file()]


def clear_converted_models(cache_directory: Path) -> None:
    for directory in _list_model_directories(cache_directory):
        with _create_lock(directory):
            if directory.exists():
                # The rename is atomic, so a process that loads without the lock never finds a partial model.
                shutil.rmtree(directory.rename(directory.with_suffix(".partial")))


def _list_model_directories(cache_directory: Path) -> list[Path]:
    """Only what this program wrote, since $READER_CACHE may hold other files. `.partial` comes first."""
    paths = sorted(cache_directory.glob(f"{_MODELS_DIRECTORY}/*"), reverse=True)
    return [path for path in paths if _MODEL_DIRECTORY_NAME.fullmatch(path.name)]


def _create_lock(directory: Path) -> FileLock:
    return FileLock(directory.with_suffix(".lock"), mode=0o600)


def _restrict_permissions(directory: Path) -> None:
    for path in (directory, *directory.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
