"""Dataset names, files and directories to repaired examples."""

import gc
import logging
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from embeddings.errors import InputError
from reader.data.columns import Columns, FieldResolver
from reader.data.json_formats import read_json
from reader.data.merging import merge_files
from reader.data.names import DATASET_NAMES
from reader.data.parquet import read_parquet
from reader.data.records import Record
from reader.data.repair import Repairer
from reader.data.schema import Cause, Diagnostic, Example, format_cause_counts
from reader.data.sources import (
    CSV_SUFFIXES,
    JSON_SUFFIXES,
    PARQUET_SUFFIXES,
    WORKBOOK_SUFFIXES,
    Sources,
    find_files,
    get_format_suffix,
    list_sources,
)
from reader.data.spreadsheets import read_csv
from reader.data.text import decode_text, read_chunks
from reader.data.workbooks import read_workbook

logger = logging.getLogger(__name__)


class LoadResult(NamedTuple):
    """Examples, and a diagnostic for every repair and skip."""

    examples: list[Example]
    diagnostics: list[Diagnostic]


def load_examples(
    sources: Sources, *, blank_is_impossible: bool = False, columns: Columns = ()
) -> list[Example]:
    """Return the examples of all `sources`, in order, and log the counts of repairs and skips.

    `columns` gives the user's own names for fields, as in `["context=review"]` or `{"context": "review"}`.
    Each applies to the files that have that name.
    """
    sources = list_sources(sources)
    examples, diagnostics = load_with_diagnostics(
        sources, blank_is_impossible=blank_is_impossible, columns=columns
    )
    if diagnostics:
        command = ["reader", "convert", *sources]
        command += ["--blank-is-impossible"] if blank_is_impossible else []
        command += ["--columns", *FieldResolver(columns).mappings] if columns else []
        logger.warning(
            "Read %s questions; %s. To list them: %s",
            f"{len(examples):,}",
            format_cause_counts(diagnostics),
            shlex.join(command),
        )
    if collision := next((item for item in diagnostics if item.cause is Cause.ID_COLLISION), None):
        logger.warning(
            "Several files use one id for different questions, so such ids were renamed (%r %s). "
            "Predictions stored under the old ids no longer match and count as wrong; predict again",
            collision.id,
            collision.detail,
        )
    return examples


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Loading creates millions of objects and no cycles; cycle detection took a third of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_pause_garbage_collection()
def load_with_diagnostics(
    sources: Sources, *, blank_is_impossible: bool = False, columns: Columns = (), encoding: str | None = None
) -> LoadResult:
    sources = list_sources(sources)
    resolver = FieldResolver(columns)
    files, diagnostics = find_files(sources)
    repairer = Repairer(blank_is_impossible=blank_is_impossible)
    examples_by_file = {}
    for path, dataset in files:
        try:
            records = list(_read_records(path, resolver, encoding))
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        examples_by_file[str(path)] = repairer.repair_records(records, file=str(path), dataset=dataset)
        if not examples_by_file[str(path)]:
            raise InputError(f"{path}: holds no question with a context; fill both in, or leave the file out")
    # Not an error, because one `columns` serves both the training set and the dev set.
    if resolver.unused_mappings and not set(sources) <= set(DATASET_NAMES):
        logger.warning(
            "`columns` %s matches no column of %s",
            " ".join(resolver.unused_mappings.values()),
            " ".join(sources),
        )
    diagnostics += repairer.diagnostics
    return LoadResult(merge_files(examples_by_file, diagnostics), diagnostics)


def _read_records(path: Path, resolver: FieldResolver, encoding: str | None) -> Iterator[Record]:
    suffix = get_format_suffix(path)
    content = b"".join(read_chunks(path))
    if suffix in WORKBOOK_SUFFIXES:
        return read_workbook(content, resolver)
    if suffix in PARQUET_SUFFIXES:
        return read_parquet(content, resolver)
    text = decode_text(content, encoding)
    # RobustQA's files have no extension.
    is_json = suffix in JSON_SUFFIXES or (suffix not in CSV_SUFFIXES and re.match(r"\s*[\[{]", text))
    return (read_json if is_json else read_csv)(text, resolver)
