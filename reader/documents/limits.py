"""Size limits, which bound the time and memory that one file can take."""

import io
import zipfile

from embeddings.errors import InputError

MAX_BYTES = 100_000_000
"""For a file, its uncompressed archive members and its extracted text; also for all files together."""
MAX_COMPRESSION_RATIO = 100
"""Word and Excel files typically compress by a factor of 5 to 20."""
COMPRESSION_RATIO_EXEMPT_BYTES = 10_000_000
"""An archive that expands to at most this size may have any compression ratio."""


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"exceeds the limit of {MAX_BYTES / 1e6:g} MB; split it into smaller files")


def check_archive_size(data: bytes) -> None:
    """Reject a ZIP archive that expands past the limits, before a parser decompresses it."""
    limit = min(MAX_BYTES, max(COMPRESSION_RATIO_EXEMPT_BYTES, MAX_COMPRESSION_RATIO * len(data)))
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        size = sum(member.file_size for member in archive.infolist())
        if size > limit:
            raise InputError(
                f"expands to {size / 1e6:,.0f} MB, over the limit of {limit / 1e6:.0f} MB for an archive "
                "of its size; split it, or export it as text"
            )
        # The sizes above are only declared. A member that understates its size fails its checksum here.
        if member_name := archive.testzip():
            raise zipfile.BadZipFile(f"bad checksum for {member_name}")
