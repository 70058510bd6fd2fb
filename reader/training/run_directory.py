"""A run's directory: finding it, locking it, and whether the run in it has finished. Imports no torch."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from embeddings.errors import InputError
from embeddings.hub import WEIGHTS_FILE, report_damaged_file
from reader.models.directory import CONFIG_FILE, FINGERPRINTS_FILE, is_intact, read_format_version
from reader.training.identity import RunIdentity, parse_identity
from reader.utils.filesystem import write_json

IDENTITY_FILE, CHECKPOINT_FILE, RESULT_FILE = "run.json", "checkpoint.safetensors", "result.json"
PREDICTION_FILES = {
    "last": "predictions-last.json",
    "best": "predictions-best.json",
    "start": "predictions-start.json",
}
LOCK_FILE = ".lock"


class RunLockedError(OSError):
    """Another process is training in the directory."""


def read_identity(directory: Path) -> RunIdentity:
    path = directory / IDENTITY_FILE
    with report_damaged_file(path):
        return parse_identity(json.loads(path.read_bytes()), path)


def find_run_directory(parent: Path, identity: RunIdentity) -> Path:
    """Return the directory under `parent` that holds this run, whatever its name, or else a new one."""
    named = parent / identity.run_name
    if not named.exists():
        for path in sorted(parent.glob(f"*-seed{identity.options['seed']}-*/{IDENTITY_FILE}")):
            with suppress(InputError):  # Another run's damaged file is no obstacle to this one.
                if not identity.list_differences(read_identity(path.parent)):
                    return path.parent
    return named


def check_run_directory(directory: Path, identity: RunIdentity) -> None:
    """Refuse a directory that holds anything but this run."""
    if directory.exists() and not directory.is_dir():
        raise InputError(f"{directory} is a file; give `output_directory` a directory")
    if (directory / IDENTITY_FILE).exists():
        if differences := identity.list_differences(read_identity(directory)):
            raise InputError(
                f"{directory} holds a different run ({', '.join(differences[:3])}); "
                "choose another `output_directory`"
            )
    elif directory.exists() and any(not path.name.startswith(".") for path in directory.iterdir()):
        raise InputError(f"{directory} holds other files; give `output_directory` a new or empty directory")


def read_result(directory: Path) -> dict[str, Any] | None:
    """Return the contents of result.json, or None if the run is unfinished or its model is missing."""
    if not all((directory / name).exists() for name in (RESULT_FILE, WEIGHTS_FILE, CONFIG_FILE)):
        return None
    if not is_intact(
        (directory / WEIGHTS_FILE).read_bytes(), require_digest=read_format_version(directory) != 1
    ):
        raise InputError(f"{directory / WEIGHTS_FILE} is damaged; copy it again, or delete it to retrain")
    with report_damaged_file(directory / RESULT_FILE):
        return dict(json.loads((directory / RESULT_FILE).read_bytes()))


@contextmanager
def lock_run_directory(directory: Path, identity: RunIdentity) -> Iterator[None]:
    """Reserve the directory for this run and process. A run that saves nothing leaves nothing."""
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    locked = RunLockedError(f"another process is training in {directory}; wait for it, then run this again")
    try:
        lock = FileLock(directory / LOCK_FILE).acquire(blocking=False)
    except Timeout:
        raise locked from None
    with lock:
        check_run_directory(directory, identity)
        if read_result(directory):
            raise locked
        for path in directory.glob(".*.partial"):
            path.unlink()
        if not _can_resume(directory):
            state = (RESULT_FILE, CHECKPOINT_FILE, CONFIG_FILE, FINGERPRINTS_FILE, *PREDICTION_FILES.values())
            for name in state:
                (directory / name).unlink(missing_ok=True)
            write_json(directory / IDENTITY_FILE, identity.serialize_json())
        try:
            yield
        finally:
            if {path.name for path in directory.iterdir()} <= {IDENTITY_FILE, LOCK_FILE}:
                (directory / IDENTITY_FILE).unlink()
                if is_new:
                    shutil.rmtree(directory, ignore_errors=True)


def _can_resume(directory: Path) -> bool:
    """The best epoch's weights cannot be recovered from a later checkpoint."""
    has_lost_weights = (directory / PREDICTION_FILES["best"]).exists() and not (
        directory / WEIGHTS_FILE
    ).exists()
    return (directory / CHECKPOINT_FILE).exists() and not has_lost_weights
