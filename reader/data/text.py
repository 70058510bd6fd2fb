"""Reading a file, gzipped or not, within limits on its size."""

import gzip
import zlib
from collections.abc import Iterator
from pathlib import Path

from embeddings.errors import InputError

MEBIBYTE = 2**20
MAX_BYTES = 1024 * MEBIBYTE
# Rows that repeat their context compress well, but not this well.
# A small file gets a fixed allowance, since toy data repeats itself far more.
MAX_GZIP_RATIO = 250
GZIP_ALLOWANCE = 64 * MEBIBYTE
GZIP_SIGNATURE = b"\x1f\x8b"


def decode_text(content: bytes, encoding: str | None = None) -> str:
    """Decode `content` with its line endings unchanged, because answer offsets count them."""
    try:
        text = content.decode(encoding or "utf-8-sig")
    except LookupError:
        raise InputError(
            f"`encoding` is {encoding!r}, which is unknown; use a name such as cp1252 or utf-16"
        ) from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"line {line}: not {encoding or 'UTF-8'} text; save it as UTF-8, "
            "or name its encoding to `reader convert --encoding`"
        ) from None
    if not text or text.isspace():
        raise InputError("line 1: the file is empty; export the data again")
    return text


def read_chunks(path: Path) -> Iterator[bytes]:
    """Yield the content of `path`, decompressed if it is gzipped."""
    check_size(path.stat().st_size)
    with path.open("rb") as file:
        is_gzip = file.peek(2).startswith(GZIP_SIGNATURE)
        stream = gzip.GzipFile(fileobj=file) if is_gzip else file
        size = 0
        try:
            while chunk := stream.read(MEBIBYTE):
                size += len(chunk)
                check_size(size)
                # Measured against what has been read so far, so that a decompression bomb fails early.
                if is_gzip and size > GZIP_ALLOWANCE and size > MAX_GZIP_RATIO * file.tell():
                    raise InputError(
                        f"unpacks to over the limit of {MAX_GZIP_RATIO} times its size; "
                        "if it really is data, unpack it first"
                    )
                yield chunk
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise InputError(f"the gzip is truncated or damaged ({error}); copy it again") from None


def check_size(byte_count: int) -> None:
    if byte_count > MAX_BYTES:
        raise InputError(
            f"over the limit of {MAX_BYTES // MEBIBYTE:,} MiB a file; split it into several files"
        )
