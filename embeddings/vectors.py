"""Word vectors in the text format of GloVe, word2vec and fastText."""

import gzip
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice, takewhile
from pathlib import Path
from statistics import mode
from typing import IO

import numpy as np

from embeddings.errors import InputError

_SAMPLED_LINE_COUNT = 100
_MAX_MAGNITUDE = float(np.finfo(np.float16).max)  # Vectors outside the vocabulary are stored in fp16.
_FORMAT_HINT = "give `glove` a complete file with a word and its numbers on each line"


def read_vectors(path: Path) -> dict[str, np.ndarray]:
    """Return the vector of each lower-cased word: its lower-case entry, or else its first."""
    vectors: dict[str, np.ndarray] = {}
    for word, vector in _parse_entries(path):
        if word == word.lower() or word.lower() not in vectors:
            vectors[word.lower()] = vector
    return vectors


def _parse_entries(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    lines = _read_lines(path)
    sample = list(islice(lines, _SAMPLED_LINE_COUNT))
    expected_count = 0
    if sample and len(header := sample[0][1].split()) == 2 and all(map(bytes.isdigit, header)):
        (expected_count, dim), sample = map(int, header), sample[1:]
    else:  # A word may contain spaces and digits, so no single line gives the dimension.
        dim = (
            mode(len(list(takewhile(_is_number, line.split()[:0:-1]))) for _, line in sample) if sample else 0
        )
    if not dim:
        raise InputError(f"{path} holds no word vectors; {_FORMAT_HINT}")
    count, line_number = 0, 1
    for line_number, line in chain(sample, lines):
        word, *fields = line.rsplit(maxsplit=dim)
        try:
            vector = np.fromiter(map(float, fields), np.float64, dim)
        except ValueError:
            raise InputError(
                f"{path}, line {line_number}: expected a word and {dim} numbers; {_FORMAT_HINT}"
            ) from None
        if not np.abs(vector).max() <= _MAX_MAGNITUDE:  # Also true of NaN.
            raise InputError(f"{path}, line {line_number}: a value is NaN or too large; remove that line")
        count += 1
        yield word.decode(errors="replace").strip(" \t"), vector.astype(np.float32)
    if count < expected_count:
        raise InputError(
            f"{path} ends at line {line_number}, with {count:,} of {expected_count:,} vectors; {_FORMAT_HINT}"
        )


def _read_lines(path: Path) -> Iterator[tuple[int, bytes]]:
    """Yield the non-blank lines as bytes, which split on ASCII whitespace alone: a word may hold U+00A0."""
    line_number = 0
    try:
        with _open_vectors(path) as file:
            for line_number, line in enumerate(file, 1):
                if (line := line.removeprefix(b"\xef\xbb\xbf")).strip():
                    yield line_number, line
    except (EOFError, gzip.BadGzipFile, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(
            f"{path} is truncated or damaged at line {line_number + 1} ({error}); {_FORMAT_HINT}"
        ) from None


@contextmanager
def _open_vectors(path: Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [name for name in archive.namelist() if not name.endswith("/") and "__MACOSX" not in name]
        if len(names) != 1:
            raise InputError(
                f"{path} holds {len(names)} files ({', '.join(names[:4])}); unpack the one to use"
            )
        try:
            member = archive.open(names[0])
        except RuntimeError as error:  # Encrypted, or in Deflate64, which Windows uses for large files.
            raise InputError(f"cannot decompress {path} ({error}); unpack it first") from None
        with member:
            yield member


def _is_number(field: bytes) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True
