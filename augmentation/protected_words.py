"""Words that are never replaced, because that would change what a question asks."""

import re

QUESTION_WORDS = re.compile("who|whom|whose|what|which|when|where|why|how|whether")
NEGATIONS = re.compile(
    "no|not|never|none|nor|neither|nobody|nothing|nowhere|cannot|without|except|hardly|scarcely|barely"
    "|rarely|seldom|longer|unable|non"
)
NUMBERS = re.compile(
    r".*\d.*|(zero|one|two|three|four|five|six|seven|eight|nine|ten|eleven|twelve|dozen|hundred|thousand"
    r"|(m|b|tr)illion|(thir|four|fif|six|seven|eigh|nine)teen)(th)?s?"
    r"|(twen|thir|for|fif|six|seven|eigh|nine)t(y|ies|ieth)"
    r"|(first|second|third|fifth|eighth|ninth|twelfth|quarter|pair|couple)s?"
    r"|half|halves|once|twice|thrice|single|(doub|trip|quadrup)l(e|es|ed|ing)"
)
UNITS = re.compile(
    r"((kilo|centi|milli|micro|nano|mega|giga|tera)?(met(er|re)|gram|lit(er|re)|second|watt|volt|byte|bit|ton)"
    r"|minute|hour|day|week|month|year|decade|yard|mile|acre|hectare|ounce|pound|tonne|gallon|pint|knot|degree"
    r"|calorie|dollar|euro|cent|percent|percentage|k[mgw]|[cm]m|mg|ml|ft|lb|oz|sq|mph|hr|min|sec)s?"
    r"|century|centuries|millenni(um|a)|inch(es)?|foot|feet|square|cubic"
)
# An apostrophe inside or after a word neither opens a quotation nor, inside one, closes it.
QUOTATION = re.compile(r"""["“„«][^"“”»]*(?:["“”»]|$)|(?<!\w)['‘`].+?['’`](?!\w)""")


def is_protected_word(word: str) -> bool:
    """Return whether the lower-case `word` is a question word, negation, number or unit."""
    return any(pattern.fullmatch(word) for pattern in (QUESTION_WORDS, NEGATIONS, NUMBERS, UNITS))


def find_quoted_offsets(text: str) -> set[int]:
    return {offset for match in QUOTATION.finditer(text) for offset in range(*match.span())}


def is_proper_noun(context: str, word: str) -> bool:
    """Return whether `context` has the lower-case `word` only capitalised or in upper case."""
    spellings = set(re.findall(rf"\b{word}\b", context, re.IGNORECASE))
    return bool(spellings) and word not in spellings
