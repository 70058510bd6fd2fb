"""PDF, through PDFium. The text is reflowed into paragraphs, which continue across pages."""

import ctypes
import re
import threading
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import closing
from itertools import groupby, pairwise

lazy import pypdfium2
lazy from pypdfium2 import raw as pdfium

from embeddings.errors import InputError
from reader.documents.builder import DocumentBuilder, collapse_whitespace
from reader.documents.limits import check_size
from reader.documents.parsers.pdf_layout import group_paragraphs
from reader.documents.parsers.pdf_lines import Line, Word
from reader.documents.schema import Document

_PDFIUM_LOCK = threading.Lock()  # PDFium is not thread-safe, even across documents.
_LINE_END_HYPHEN = "\ufffe"  # PDFium returns this in place of a hyphen and the line break after it.
_LINE = re.compile(rf"[^\s{_LINE_END_HYPHEN}][^\r\n{_LINE_END_HYPHEN}]*{_LINE_END_HYPHEN}?")
_NON_SPACE = re.compile(r"\S+")
_NON_ASCII = re.compile(r"[^\x00-\x7f]")
_WORD = re.compile(r"\w+(?:-\w+)*")
_BOLD_FONT_NAME = re.compile(rb"bold|black|heavy|bx\d", re.IGNORECASE)


def parse_pdf(data: bytes) -> Document:
    lines, page_count = _extract_lines(data)
    if not lines:
        raise InputError("has no text layer; if it is a scan, run OCR on it first")
    paragraphs = group_paragraphs(lines, page_count)
    vocabulary = {word for line in lines for word in _WORD.findall(line.text.lower())}

    builder = DocumentBuilder()
    page_starts: list[int] = []
    for paragraph in paragraphs:
        if paragraph.cells:
            cells = ["".join(_reflow_lines(cell, vocabulary)) for cell in paragraph.cells]
            offset = builder.add_row(cells, is_first=paragraph.is_first_row)
            page_starts += [offset] * (paragraph.lines[0].page_index + 1 - len(page_starts))
            continue
        line_texts = list(_reflow_lines([line.text for line in paragraph.lines], vocabulary))
        offset = builder.add_block(paragraph.type, "".join(line_texts), level=paragraph.level)
        for line, text in zip(paragraph.lines, line_texts, strict=True):
            page_starts += [offset] * (line.page_index + 1 - len(page_starts))
            offset += len(text)

    text_pages = {line.page_index for part in paragraphs if not part.is_running_head for line in part.lines}
    warnings = []
    if pages := [index + 1 for index in range(page_count) if index not in text_pages]:
        warnings.append(f"has no text on {_format_pages(pages)}; if that is a scan, run OCR on the file")
    return builder.build_document(page_starts=page_starts, warnings=warnings)


def _extract_lines(data: bytes) -> tuple[list[Line], int]:
    """Return the lines of all pages in content order, and the page count."""
    lines: list[Line] = []
    character_count = 0
    try:
        with _PDFIUM_LOCK, pypdfium2.PdfDocument(data) as pdf:
            for page_index, page in enumerate(pdf):
                with closing(page):
                    text_page = page.get_textpage()
                    character_count += text_page.count_chars()
                    check_size(character_count)
                    lines += _extract_page_lines(text_page, page_index)
            return lines, len(pdf)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pdfium.FPDF_ERR_PASSWORD:
            raise InputError("needs a password; save a copy without one") from error
        raise InputError("is damaged or is not a PDF; download or export it again") from error


def _extract_page_lines(text_page: pypdfium2.PdfTextPage, page_index: int) -> Iterator[Line]:
    _, page_bottom, _, page_top = text_page.page.get_bbox()
    last_index = text_page.count_chars() - 1

    def get_character_index(offset: int) -> int:
        return min(max(pdfium.FPDFText_GetCharIndexFromTextIndex(text_page, offset), 0), last_index)

    def get_character_box(offset: int) -> pdfium.FS_RECTF:
        box = pdfium.FS_RECTF()
        pdfium.FPDFText_GetLooseCharBox(text_page, get_character_index(offset), box)
        return box

    for match in _LINE.finditer(text_page.get_text_range()):
        first, last = map(get_character_index, (match.start(), match.start() + len(match[0].rstrip()) - 1))
        # Not a space, because the ones that PDFium inserts have a font size of 1.
        spans = [word.span() for word in _NON_SPACE.finditer(match.string, *match.span())]
        middle = get_character_index(spans[len(spans) // 2][0])
        x, baseline = ctypes.c_double(), ctypes.c_double()
        pdfium.FPDFText_GetCharOrigin(text_page, first, x, baseline)
        words = tuple(
            Word(text, get_character_box(start).left, get_character_box(end - 1).right)
            for start, end in spans
            if (text := _normalize_text(match.string[start:end]))
        )
        if words:
            yield Line(
                " ".join(word.text for word in words),
                words,
                page_index,
                baseline=baseline.value - page_bottom,
                page_height=page_top - page_bottom,
                font_size=min(_get_font_size(text_page, index) for index in (first, middle)),
                is_bold=all(_is_bold(text_page, index) for index in (first, last)),
            )


def _get_font_size(text_page: pypdfium2.PdfTextPage, index: int) -> float:
    """Return the size in points. Some producers set the font size to 1 and scale the text matrix."""
    matrix = pdfium.FS_MATRIX()
    pdfium.FPDFText_GetMatrix(text_page, index, matrix)
    return round(pdfium.FPDFText_GetFontSize(text_page, index) * abs(complex(matrix.c, matrix.d)), 1)


def _is_bold(text_page: pypdfium2.PdfTextPage, index: int) -> bool:
    font_name = ctypes.create_string_buffer(128)
    pdfium.FPDFText_GetFontInfo(text_page, index, font_name, len(font_name), None)
    return bool(_BOLD_FONT_NAME.search(font_name.value))


def _normalize_text(text: str) -> str:
    """Apply NFKC to letters and decimal digits only, because it would turn 10² into 102."""
    if text.isascii():
        return text

    def normalize_character(match: re.Match[str]) -> str:
        character = match[0]
        is_alphanumeric = character.isalpha() or character.isdecimal()
        return unicodedata.normalize("NFKC", character) if is_alphanumeric else character

    text = re.sub(f"[{_LINE_END_HYPHEN}\u00ad]\\s*$", "-", text).replace("\u00ad", "")
    return collapse_whitespace(_NON_ASCII.sub(normalize_character, text))


def _reflow_lines(texts: Sequence[str], vocabulary: set[str]) -> Iterator[str]:
    """Yield each line's text, ready to concatenate with the next.

    A hyphen before a lowercase letter is removed, unless the document has that compound within a line.
    """
    for text, next_text in pairwise(texts):
        suffix = _WORD.match(next_text)
        if not (suffix and text.endswith("-") and text[-2:-1].isalnum()):
            yield f"{text} "
            continue
        compound = f"{_WORD.findall(text)[-1]}-{suffix[0]}".lower()
        is_broken_word = text[-2].isalpha() and next_text[0].islower() and compound not in vocabulary
        yield text[:-1] if is_broken_word else text
    yield from texts[-1:]


def _format_pages(pages: Sequence[int]) -> str:
    """Format ascending page numbers, as in "pages 2, 5-7"."""
    groups = groupby(enumerate(pages), key=lambda pair: pair[1] - pair[0])
    runs = [[page for _, page in group] for _, group in groups]
    ranges = ", ".join(f"{run[0]}-{run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
    return f"pages {ranges}" if len(pages) > 1 else f"page {ranges}"
