"""Splitting texts into the overlapping token sequences that a network reads."""

import logging
from collections.abc import Iterable
from dataclasses import dataclass
from math import ceil

import numpy as np

from embeddings.tokenization import Tokenizer, Tokens

logger = logging.getLogger(__name__)

MAX_QUESTION_TOKENS = 120


@dataclass(slots=True, eq=False)
class Window:
    """T tokens of one text, the first and last of which are special. Position 0 stands for "no answer"."""

    text: str
    """The whole text, of which the window may cover only a part"""
    ids: np.ndarray
    """[T]"""
    offsets: np.ndarray
    """[T, 2] characters of the text"""
    flags: np.ndarray
    """[T, 3], all false for the special tokens"""
    features: np.ndarray | None = None
    """[T, ...], if they are kept in memory"""

    def __len__(self) -> int:
        return len(self.ids)

    def find_start_token(self, offset: int) -> int:
        """Return the first token that ends after a character, which may be the closing special token."""
        return 1 + int(self.offsets[1:-1, 1].searchsorted(offset, side="right"))

    def find_end_token(self, offset: int) -> int:
        """Return the last token that starts before a character, which may be the opening special token."""
        return int(self.offsets[1:-1, 0].searchsorted(offset, side="left"))


@dataclass(frozen=True)
class WindowSplitter:
    """Windows hold at most `size` tokens, and adjacent ones share exactly `overlap`."""

    tokenizer: Tokenizer
    size: int
    overlap: int

    def split_passages(self, texts: Iterable[str]) -> dict[str, list[Window]]:
        """Return the windows of each distinct text; a blank text has none."""
        return {
            text: [self._create_window(text, tokens, part) for part in self._compute_slices(len(tokens.ids))]
            for text, tokens in self._tokenize_distinct(texts)
        }

    def encode_questions(self, texts: Iterable[str]) -> dict[str, Window]:
        windows = {}
        for text, tokens in self._tokenize_distinct(texts):
            if len(tokens.ids) > MAX_QUESTION_TOKENS:
                logger.warning(
                    "Reading only the first %d tokens of the question %.60r", MAX_QUESTION_TOKENS, text
                )
            windows[text] = self._create_window(text, tokens, slice(MAX_QUESTION_TOKENS))
        return windows

    def _tokenize_distinct(self, texts: Iterable[str]) -> Iterable[tuple[str, Tokens]]:
        distinct = list(dict.fromkeys(texts))
        return zip(distinct, self.tokenizer.tokenize_texts(distinct), strict=True)

    def _compute_slices(self, token_count: int) -> list[slice]:
        """Return the fewest windows that cover the text, of similar length, so that each has context."""
        if not token_count:
            return []
        advance = token_count - self.overlap
        count = max(1, ceil(advance / (self.size - 2 - self.overlap)))
        return [slice(advance * n // count, advance * (n + 1) // count + self.overlap) for n in range(count)]

    def _create_window(self, text: str, tokens: Tokens, part: slice) -> Window:
        ids, offsets, flags = (_pad_ends(array[part]) for array in (tokens.ids, tokens.offsets, tokens.flags))
        ids[0], ids[-1] = self.tokenizer.cls_token_id, self.tokenizer.sep_token_id
        return Window(text, ids, offsets, flags)


def _pad_ends(array: np.ndarray) -> np.ndarray:
    padded = np.zeros((len(array) + 2, *array.shape[1:]), dtype=array.dtype)
    padded[1:-1] = array
    return padded
