"""Sanitizing users' text for a terminal."""

import re

# Control characters start escape sequences, and bidirectional overrides reorder the displayed text.
_CONTROL_CHARACTERS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def replace_control_characters(text: str) -> str:
    """Replace every control character but tab and newline with U+FFFD."""
    return _CONTROL_CHARACTERS.sub("\ufffd", text)
