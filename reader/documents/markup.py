"""Rewriting a range of a document as the plain prose that the models were trained on.

markdown-it-py and docutils give no offsets for inline elements, so these patterns find them.
"""

import html
import re
import unicodedata
from collections.abc import Iterator

from augmentation.sentences import is_structural_line_break
from reader.documents.mapping import MappedText, join_replacements
from reader.documents.schema import Range, strip_range

type _Replacement = tuple[str, int, int]

_MAX_NESTING_DEPTH = 4
_HTML_TAGS = (
    "a|abbr|b|blockquote|br|center|code|dd|del|details|div|dl|dt|em|figcaption|figure|font|h[1-6]|hr|i|iframe|"
    "img|kbd|li|ol|p|picture|pre|section|small|source|span|strong|sub|summary|sup|table|tbody|td|th|thead|tr|u|ul"
)
# An embedded image has any length. The next link ends an unclosed one.
_DATA_URI_TARGET = r"\(data:[^()]++\)"
_LINK_TARGET = rf"(?:{_DATA_URI_TARGET}|\((?:[^()]|\([^()]{{0,200}}+\)){{0,1000}}+\)|\[[\w .-]{{0,80}}+\])"
# Every repetition is bounded, so that unclosed markup takes linear time. A named group is kept.
_MARKUP = re.compile(
    rf"""
      \\(?P<escaped>[!-/:-@\[\]-`{{-~])
    | :[\w:+-]{{1,30}}:`~?(?P<role>[^`<]{{1,300}}?)(?:\s{{1,40}}<[^`]{{1,500}}+)?`
    | `(?P<reference>[^`<]{{1,300}}?)(?:\s{{1,40}}<[^`]{{1,500}}+)?`__?(?!\w)
    | (?P<ticks>``?+)(?P<code>[^`]{{1,500}}+)(?P=ticks)
    | !\[[^\[\]]{{0,300}}+\]{_LINK_TARGET}
    | (?<!\w)\[(?P<link>(?:[^\[\]]|\[[^\[\]]{{0,300}}+\]){{1,1000}}+)\]{_LINK_TARGET}
    | <(?P<address>(?:https?:|[\w.+-]{{1,64}}@)[^\s<>]{{1,500}}+)>
    | (?<![\w*])(?P<marks>\*{{1,3}}+|_(?!_))(?P<emphasis>(?!\s).{{1,500}}?)(?<![\s\\])(?P=marks)(?![\w*])
    | (?P<entity>&\#?\w{{2,8}};)
    | (?P<space><!--.{{0,2000}}?-->|\{{%.{{0,500}}?%\}}|\{{\{{[<%].{{0,500}}?\}}\}}
        | </?(?:{_HTML_TAGS})(?:\s[^<>]{{0,1000}}+)?/?>)
    | \*\*
    | (?<![^\r\n])[ ]{{0,8}}(?:>[ ])++
    """,
    re.VERBOSE | re.DOTALL,
)
_IRREGULAR_SPACE = re.compile(r"\s{2,}|[^\S ]|[\u00ad\u200b\ufeff]+")
_NON_ASCII_LETTER = re.compile(r"\w[\u0300-\u036f]+|[^\x00-\x7f]")


def normalize_letters(text: str, start: int = 0) -> MappedText:
    """Rewrite only ligatures, and other compatibility letters and digits. `text` begins at offset `start`."""
    return join_replacements(_replace_letters(text, start))


def render_range(text: str, start: int, end: int, *, has_markup: bool) -> tuple[MappedText, list[Range]]:
    """Return `text[start:end]` unwrapped and without markup, and the ranges of its inline commands."""
    source = text[start:end].replace("\r\n", " \n").replace("\r", "\n")
    code_ranges: list[Range] = []
    parts = _strip_markup(source, 0, len(source), code_ranges) if has_markup else [(None, 0, len(source))]
    replacements: list[_Replacement] = []
    for replacement, low, high in parts:
        for part, first, last in (
            _replace_spaces(source, low, high) if replacement is None else [(replacement, low, high)]
        ):
            if part[0] == " " and (not replacements or replacements[-1][0][-1] == " "):
                part, first = part[1:], first + 1  # Removed markup leaves two spaces side by side.
            if part:
                replacements.append((part, start + first, start + last))
    rendered = join_replacements(replacements)
    stripped = rendered.slice_range(*strip_range(rendered.text, 0, len(rendered.text)))
    return stripped, [(start + low, start + high) for low, high in code_ranges]


def _strip_markup(
    source: str, low: int, high: int, code_ranges: list[Range], depth: int = 0
) -> Iterator[tuple[str | None, int, int]]:
    """Yield the ranges to keep, each with its replacement if it has one."""
    for match in _MARKUP.finditer(source, low, high) if depth < _MAX_NESTING_DEPTH else ():
        yield None, low, match.start()
        low = match.end()
        match match.lastgroup:
            case "link" | "emphasis" as group:
                yield from _strip_markup(source, *match.span(group), code_ranges, depth + 1)
            case "entity":
                yield html.unescape(match[0]).replace("\u00a0", " ") or " ", *match.span()
            case "space":
                yield " ", *match.span()
            case str(group):
                if group == "code" and " " in match[group]:
                    code_ranges.append(match.span(group))
                yield None, *match.span(group)
    yield None, low, high


def _replace_spaces(source: str, low: int, high: int) -> Iterator[_Replacement]:
    """A word keeps a space before it, because a byte-level tokenizer encodes it differently without one."""
    for match in _IRREGULAR_SPACE.finditer(source, low, high):
        yield from _replace_letters(source[low : match.start()], low)
        low = match.end()
        if match[0].isspace():
            newline = source.find("\n", *match.span())
            yield (
                "\n\n " if newline >= 0 and is_structural_line_break(source, newline) else " ",
                *match.span(),
            )
    yield from _replace_letters(source[low:high], low)


def _replace_letters(text: str, start: int) -> Iterator[_Replacement]:
    """Apply NFKC to letters and decimal digits only, because it would turn 10² into 102."""
    low = 0
    for match in () if unicodedata.is_normalized("NFKC", text) else _NON_ASCII_LETTER.finditer(text):
        if match[0][0].isalpha() or match[0].isdecimal():
            if low < match.start():
                yield text[low : match.start()], start + low, start + match.start()
            low = match.end()
            yield unicodedata.normalize("NFKC", match[0]), start + match.start(), start + low
    if low < len(text):
        yield text[low:], start + low, start + len(text)
