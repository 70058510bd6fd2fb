"""What counts as a word. An answer starts and ends on these boundaries, whatever the tokenizer."""

import numpy as np
import regex

_UNSPACED_SCRIPTS = r"\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}"
# French, Italian and Catalan articles and prepositions, as in d'Orléans. D'Arcy is a name.
_ELISION = r"(?:[cdjlmnst]|L|qu|(?:d[ae]|ne|su|a)ll|un)['’](?!(?:s|t|d|m|ll|re|ve)\b)(?=\p{L})"


def _compile_word_pattern(unspaced_scripts: str, clitic: str) -> regex.Pattern[str]:
    """Each character of `unspaced_scripts` is a word, and so is a match of `clitic`."""
    letter = rf"[[\p{{L}}\p{{N}}\p{{M}}]--[{unspaced_scripts}]]"
    return regex.compile(
        rf"""
          (?:\p{{Latin}}\.){{2,}}(?!{letter})           # U.S.
        | {clitic}
        | {letter}+
          (?:
            (?: (?<=\d)[.,:](?=\d)                      # 3.5  1,000  9:30
              | ['’&](?![sS]\b)                         # O'Brien  AT&T, but not Ada's
              | [\u00ad\u200c\u200d\u2060]+             # soft hyphens and joiners
            ) {letter}+
          )*
          (?:(?<=\d)%)?
        | ['’][sS]\b
        | (?![\s\p{{Cf}}\p{{Cc}}])\X                    # any other visible character, with its marks
        """,
        regex.VERBOSE | regex.VERSION1,
    )


_WORD = _compile_word_pattern(_UNSPACED_SCRIPTS, "(?!)")
# Korean attaches particles to a noun, as in 서울에서, so a span may end at any syllable that ends a subword.
_WORD_OR_CLITIC = _compile_word_pattern(rf"{_UNSPACED_SCRIPTS}\p{{Hangul}}", _ELISION)


def find_word_spans(text: str, *, split_clitics: bool = False) -> np.ndarray:
    """Return the character offsets of each word and punctuation mark, as [words, 2] with exclusive ends."""
    pattern = _WORD_OR_CLITIC if split_clitics else _WORD
    return np.array([match.span() for match in pattern.finditer(text)], dtype=np.int32).reshape(-1, 2)


def split_lowercase_words(text: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(text)]
