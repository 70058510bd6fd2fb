"""Finding users' files, and parsing each with the parser for its extension."""

import copy
import logging
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path, PurePath

from tqdm import tqdm

from embeddings.errors import InputError, MissingFileError
from reader.documents.limits import MAX_BYTES, check_size
from reader.documents.parsers.errors import prefix_errors
from reader.documents.parsers.html import parse_html, parse_xhtml
from reader.documents.parsers.markdown import parse_markdown
from reader.documents.parsers.pdf import parse_pdf
from reader.documents.parsers.rst import parse_rst
from reader.documents.parsers.sheets import parse_csv, parse_excel
from reader.documents.parsers.text import parse_text
from reader.documents.parsers.word import parse_word
from reader.documents.schema import Document

logger = logging.getLogger(__name__)

PARSER_BY_SUFFIX: dict[str, Callable[[bytes], Document]] = {
    **dict.fromkeys((".txt", ".text"), parse_text),
    **dict.fromkeys((".md", ".markdown"), parse_markdown),
    ".rst": parse_rst,
    **dict.fromkeys((".html", ".htm"), parse_html),
    ".xhtml": parse_xhtml,
    ".docx": parse_word,
    ".pdf": parse_pdf,
    **dict.fromkeys((".csv", ".tsv"), parse_csv),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), parse_excel),
}
_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp", ".tif", ".tiff", ".bmp", ".heic")
_REJECTION_BY_SUFFIX = {
    **dict.fromkeys(_IMAGE_SUFFIXES, "is an image; run OCR on it to get its text"),
    **dict.fromkeys((".doc", ".odt", ".rtf", ".pages"), "has an unsupported format; save it as .docx"),
    **dict.fromkeys((".ods", ".numbers"), "has an unsupported format; save it as .xlsx"),
    **dict.fromkeys((".ppt", ".pptx", ".odp"), "has an unsupported format; export it as a PDF"),
}


def read_documents(paths: Sequence[Path]) -> list[Document]:
    """Parse each file once, in order, and log every entry that is skipped, with the reason.

    A bad file raises `InputError` if it is in `paths`, and is skipped if it is in a directory.
    """
    skipped: dict[str, list[Path]] = defaultdict(list)
    files = list_files(paths, skipped)
    # A file that exceeds the limit alone is rejected below, like any other bad file.
    sizes = (file.stat().st_size for file in files if file.is_file())  # False if it may not be examined.
    _check_total_size(sum(size for size in sizes if size <= MAX_BYTES))

    named_files = resolve_named_files(paths)
    documents: list[Document] = []
    problems: list[str] = []
    character_count = 0
    for file in tqdm(files, desc="Parsing", unit="file", delay=2, leave=False, disable=None):
        try:
            documents.append(parse_document(str(file), read_file(file), files[file]))
        except InputError as error:
            if file.resolve() in named_files:
                raise
            problems.append(str(error))
            continue
        problems += documents[-1].warnings
        character_count += len(documents[-1].text)
        _check_total_size(character_count)
    report_problems(paths, problems, skipped, has_text=any(document.text.strip() for document in documents))
    return documents


def resolve_named_files(paths: Sequence[Path]) -> set[Path]:
    """Return the files that are in `paths` themselves, as opposed to within one of its directories."""
    return {path.resolve() for path in paths if not path.is_dir()}


def report_problems(
    paths: Sequence[Path], problems: list[str], skipped: dict[str, list[Path]], *, has_text: bool
) -> None:
    """Log what was not read. If `paths` gave no text at all, raise `InputError` with the first cause."""
    named_files = resolve_named_files(paths)
    for reason, entries in skipped.items():
        if names := [repr(str(entry)) for entry in entries if entry.resolve() not in named_files]:
            problems = [*problems, f"{', '.join(names)}: {reason}"]
    for problem in problems if has_text else problems[1:]:
        logger.warning("Skipped: %s", problem)
    if paths and not has_text:
        cause = problems[0] if problems else "it has no files; add some, or name a file"
        raise InputError(f"nothing to read in {str(paths[0])!r}: {cause}")


def parse_document(name: str, data: bytes, directories: tuple[str, ...] = ()) -> Document:
    """Parse `data` in the format of the extension of `name`, which by default is plain text."""
    suffix = PurePath(name).suffix.lower()
    with prefix_errors(repr(name)):
        check_size(len(data))
        if suffix in _REJECTION_BY_SUFFIX:
            raise InputError(_REJECTION_BY_SUFFIX[suffix])
        document = PARSER_BY_SUFFIX.get(suffix, parse_text)(data) if data else Document("")
    warnings = document.warnings
    if not document.text.strip():
        warnings = (*warnings, "is empty; add text to it, or export it again")
    warnings = tuple(f"{name!r} {warning}" for warning in warnings)
    return copy.replace(document, name=name, warnings=warnings, directories=directories)


def extract_text(name: str, data: bytes) -> str:
    """Return the text that the offsets of an answer from this file index."""
    document = parse_document(name, data)
    for warning in document.warnings:
        logger.warning("Skipped: %s", warning)
    return document.text


def read_file(file: Path) -> bytes:
    try:
        with file.open("rb") as stream:
            return stream.read(MAX_BYTES + 1)  # A pipe has no size to check beforehand.
    except OSError as error:
        fix = "name a file" if file.is_dir() else "check its permissions"
        raise InputError(f"{str(file)!r} cannot be read ({error.strerror}); {fix}") from error


def list_files(paths: Sequence[Path], skipped: dict[str, list[Path]]) -> dict[Path, tuple[str, ...]]:
    """Return each distinct file, with its `Document.directories`."""
    file_by_target: dict[str, tuple[Path, tuple[str, ...]]] = {}
    for path in paths:
        if not path.exists():
            raise MissingFileError(
                f"no file or directory {str(path)!r}; check the path (reader ask takes a text with --context)"
            )
        if not path.is_dir():
            file_by_target.setdefault(str(path.resolve()), (path, ()))
            continue
        for directory, entries in _walk_directory(path, skipped):
            # Resolving each file would cost a system call for each component of its path.
            prefix = os.path.join(directory.resolve(), "")  # noqa: PTH118 (It adds the final separator.)
            directories = directory.parts[len(path.parts) :]
            for entry in entries:
                file = Path(entry.path)
                target = str(file.resolve()) if entry.is_symlink() else prefix + entry.name
                file_by_target.setdefault(target, (file, directories))
    return dict(file_by_target.values())


def _walk_directory(
    root: Path, skipped: dict[str, list[Path]]
) -> Iterator[tuple[Path, list[os.DirEntry[str]]]]:
    """Yield each directory with its files to parse, and record other entries in `skipped` by reason."""
    pending = [root]
    while pending:
        directory = pending.pop()
        try:
            entries = sorted(os.scandir(directory), key=lambda entry: entry.name)
        except OSError as error:
            skipped[f"cannot be listed ({error.strerror}); check the permissions"].append(directory)
            continue
        files, subdirectories = [], []
        for entry in entries:
            # A link to a directory is not followed, because it may form a cycle.
            if entry.is_dir(follow_symlinks=False) and not entry.name.startswith("."):
                subdirectories.append(directory / entry.name)
            elif reason := _get_skip_reason(entry):
                skipped[reason].append(directory / entry.name)
            else:
                files.append(entry)
        yield directory, files
        pending += reversed(subdirectories)


def _get_skip_reason(entry: os.DirEntry[str]) -> str | None:
    suffix = os.path.splitext(entry.name)[1].lower()  # noqa: PTH122 (Creating a `Path` is slow.)
    if entry.name.startswith("."):
        return "is hidden; name it to read it"
    # `DirEntry.is_file` needs no system call, but raises `OSError` for a link to itself.
    if not (Path(entry).is_file() if entry.is_symlink() else entry.is_file()):
        return "is a link to a directory, a broken link or a special file; name it to read it"
    if suffix and suffix not in PARSER_BY_SUFFIX:
        return _REJECTION_BY_SUFFIX.get(
            suffix, "has an unsupported extension; name it to read it as plain text"
        )
    return None


def _check_total_size(size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"the documents exceed the limit of {MAX_BYTES / 1e6:g} MB; ask about fewer at a time, "
            "or store them with reader index"
        )
