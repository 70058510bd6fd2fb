"""Resolving dataset names, files and directories to a list of data files."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from embeddings.errors import InputError, MissingFileError
from reader.data.names import DATASET_NAMES, find_dataset
from reader.data.schema import Cause, Diagnostic
from reader.data.text import read_chunks
from reader.utils.directories import expand_home_directory

type Sources = str | Path | Sequence[str | Path]
"""Files, directories and dataset names, or just one."""

JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
CSV_SUFFIXES = (".csv", ".tsv", ".tab")
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet",)
NON_JSON_SUFFIXES = (*CSV_SUFFIXES, *WORKBOOK_SUFFIXES, *PARQUET_SUFFIXES)
_DATA_SUFFIXES = (*JSON_SUFFIXES, *NON_JSON_SUFFIXES)
# `~$` marks the lock file of a workbook that is open in Excel.
_HIDDEN_PREFIXES = (".", "~$", "__MACOSX")
_RUN_MARKERS = ("run.json", "model.safetensors")
_TABLE_HEADER = b"table,row,label,seed,"
_RUN_RECORD = re.compile(rb'\{\s*"format_version": \d+,\s*"identity":')
_DOCUMENTATION = re.compile(r"(readme|licen[cs]e|notice|copying|changelog|makefile)(\.\w+)?", re.IGNORECASE)


class DataFile(NamedTuple):
    """A file to read, and the `dataset` of its examples."""

    path: Path
    dataset: str


def list_sources(sources: Sources) -> list[str]:
    return [str(source) for source in ([sources] if isinstance(sources, str | Path) else sources)]


def compute_content_digest(path: Path) -> str:
    """Return the SHA-256 of a data file's content, decompressed if it is gzipped."""
    digest = hashlib.sha256()
    try:
        for chunk in read_chunks(path):
            digest.update(chunk)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return digest.hexdigest()


def find_files(sources: Sources) -> tuple[list[DataFile], list[Diagnostic]]:
    """Return the distinct files that `sources` name, and a diagnostic for each skipped directory entry."""
    files: dict[Path, DataFile] = {}
    diagnostics: list[Diagnostic] = []
    for source in list_sources(sources):
        # A name always means the public dataset; `./squad-dev` reaches a path of that name.
        path = find_dataset(source) if source in DATASET_NAMES else expand_home_directory(source)
        if not source or not path.exists():
            raise MissingFileError(
                f"{source!r} is not a file, a directory or a dataset name; "
                f"the names are {', '.join(DATASET_NAMES)}"
            )
        if path.is_dir():
            members = _find_directory_files(path, diagnostics)
            found = [DataFile(member, _get_dataset_name(member)) for member in members]
            if not found:
                raise InputError(
                    f"{path}: holds no JSON, JSON Lines, CSV, TSV, Excel or Parquet data; name the data file"
                )
        else:
            found = [DataFile(path, source if source in DATASET_NAMES else _get_dataset_name(path))]
        for file in found:
            files.setdefault(file.path.resolve(), file)
    return list(files.values()), diagnostics


def get_format_suffix(path: Path) -> str:
    """Return the extension under any `.gz`, in lower case. The `.1` of `dev-v1.1` is not one."""
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    return suffix if suffix[1:2].isalpha() else ""


def _get_dataset_name(path: Path) -> str:
    name = path.stem if path.suffix.lower() == ".gz" else path.name
    return name[: len(name) - len(get_format_suffix(path))]


def _find_directory_files(directory: Path, diagnostics: list[Diagnostic]) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.name.startswith(_HIDDEN_PREFIXES):
            continue
        if path.is_file() and _DOCUMENTATION.fullmatch(path.name):
            if get_format_suffix(path) in _DATA_SUFFIXES:  # `changelog.csv` may be data, so it is reported.
                diagnostics.append(Diagnostic(str(path), "", Cause.OTHER_FILE))
        elif _is_generated_output(path):
            diagnostics.append(Diagnostic(str(path), "", Cause.OWN_OUTPUT))
        elif path.is_dir(follow_symlinks=False):
            yield from _find_directory_files(path, diagnostics)
        elif path.is_file() and get_format_suffix(path) in ("", *_DATA_SUFFIXES):
            yield path
        else:
            diagnostics.append(Diagnostic(str(path), "", Cause.OTHER_FILE))


def _is_generated_output(path: Path) -> bool:
    """Return whether `path` is a run or model directory, or something that `reader table` wrote.

    A table's output directory is matched entry by entry, because it may also hold the user's data.
    """
    if path.is_dir():
        is_table_directory = path.name in ("logs", "predictions", "runs") and (
            is_table_csv(path.with_name("results.csv")) or any(path.parent.glob("logs/*-seed[0-9]*.log"))
        )
        return is_table_directory or any((path / marker).is_file() for marker in _RUN_MARKERS)
    if path.parent.name == "scores" and path.is_file():
        with path.open("rb") as file:
            if _RUN_RECORD.match(file.read(100)):
                return True
    return is_table_csv(path) or re.fullmatch(r"reworded-[0-9a-f]{8,}\.json", path.name) is not None


def is_table_csv(path: Path) -> bool:
    """Return whether `path` is a CSV file that `reader table` wrote."""
    if path.suffix != ".csv" or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(len(_TABLE_HEADER)) == _TABLE_HEADER
