"""Adjusting a span's characters, so that a number keeps its sign, currency and degree unit."""

import regex

_DASHES = r"\-−–"
# A dash after a word or a number is a hyphen, or part of a range or a date.
_SIGN = rf"(?<![\p{{L}}\p{{N}}%)\]/+{_DASHES}]|[\d%] )[+±{_DASHES}]"
_NUMBER_PREFIX = regex.compile(
    rf"(?:{_SIGN})?(?:(?<!\d)\p{{Sc}}[{_DASHES}]?|(?<!\d ?)\p{{Sc}}[ \u00a0])?(?:(?<![\w.])\.)?\Z"
)
_NUMBER_START = regex.compile(rf"[\p{{Sc}}{_DASHES}.]{{0,2}}\d")
_RANGE_DASH = regex.compile(rf"(?<=\d)[{_DASHES}](?=\d)")
_NUMBER_SUFFIX = regex.compile(r"(?<=\d)[ \u00a0]?(?:\p{Sc}(?! ?\d)|°[CF]\b)|(?<=°)[CF]\b")
_MAX_PREFIX_LENGTH = 4


def complete_number(text: str, start: int, end: int) -> tuple[int, int]:
    """Return the span with the symbols that belong to a number at either of its ends."""
    if end - start > 1 and _RANGE_DASH.match(text, start):
        start += 1
    elif _NUMBER_START.match(text, start):
        prefix = _NUMBER_PREFIX.search(text, max(0, start - _MAX_PREFIX_LENGTH), start)
        start = prefix.start() if prefix else start
    suffix = _NUMBER_SUFFIX.match(text, end)
    return start, suffix.end() if suffix else end
