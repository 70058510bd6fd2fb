"""Parquet, as Hugging Face stores datasets, to records."""

from collections.abc import Iterator
from typing import Any

lazy import pyarrow
lazy import pyarrow.parquet as pyarrow_parquet

from embeddings.errors import InputError, require_extra
from reader.data.columns import FieldResolver
from reader.data.json_formats import read_tree
from reader.data.records import Record
from reader.data.text import check_size

_BATCH_SIZE = 1024


def read_parquet(content: bytes, resolver: FieldResolver) -> Iterator[Record]:
    """Yield the records of each row, which has the fields of a JSON row."""
    with require_extra("parquet"):
        buffer = pyarrow.BufferReader(content)
    row_count = byte_count = 0
    try:
        for batch in pyarrow_parquet.ParquetFile(buffer).iter_batches(_BATCH_SIZE, use_threads=False):
            check_size(byte_count := byte_count + batch.nbytes)
            for row in _convert_to_rows(batch):
                row_count += 1
                yield from read_tree(row, f"row {row_count}", resolver)
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"not a readable Parquet file ({cause}); download or export it again") from None


def _convert_to_rows(batch: pyarrow.RecordBatch) -> list[dict[str, Any]]:
    """Dates and times become text, because `datetime` has neither Arrow's nanoseconds nor its range."""
    fields = [
        field.with_type(pyarrow.string()) if pyarrow.types.is_temporal(field.type) else field
        for field in batch.schema
    ]
    return list(batch.cast(pyarrow.schema(fields)).to_pylist())
