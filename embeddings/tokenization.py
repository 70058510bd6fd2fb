"""Word and subword tokenizers, both with character offsets."""

import json
import re
import zlib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Self

import numpy as np
import tokenizers
lazy import transformers

from embeddings.errors import InputError
from embeddings.hub import find_model_file, read_hub_config, report_damaged_file
from embeddings.words import find_word_spans, split_lowercase_words

CAPITALIZED, STARTS_WORD, ENDS_WORD = range(3)
"""Columns of `Tokens.flags`."""
_ENCODING_BATCH_SIZE = 1024  # The library's encodings take far more memory than the arrays kept from them.
_EXTRA_WORDS_MARKER = "[EXTRA]"  # Upper case, so that it equals no word.
_WORD_SEPARATOR = re.compile(r"[\t\n\r\u00a0\u2009\u202f](?<!:\n)(?=\w)")
"""Whitespace to encode as a space, without which a byte-level tokenizer joins the two words.

The line break after a passage's headings stays, because the bundled model was trained with it.
"""


@dataclass(frozen=True, slots=True)
class Tokens:
    """One text's T tokens, without special ones."""

    ids: np.ndarray
    """[T]"""
    offsets: np.ndarray
    """[T, 2]: the characters of the whole word that a token is part of, so that no span cuts a word."""
    flags: np.ndarray
    """[T, 3] booleans"""


class Tokenizer(ABC):
    """The interface of word and subword tokenizers."""

    cls_token_id: int
    """The first token of every sequence."""
    sep_token_id: int
    """The last token of every sequence."""
    vocabulary_size: int
    extra_word_count = 0
    """How many ids after the vocabulary's belong to words that have only a frozen vector."""

    @abstractmethod
    def tokenize_texts(self, texts: Sequence[str]) -> Iterator[Tokens]: ...

    @abstractmethod
    def get_vocabulary(self) -> list[str]:
        """Return the text of each id below `vocabulary_size`."""

    @abstractmethod
    def get_token_texts(self, text: str, ids: np.ndarray, offsets: np.ndarray) -> list[str]:
        """Return a label for each of the tokens of `text`."""

    @abstractmethod
    def serialize_json(self) -> str: ...


class WordTokenizer(Tokenizer):
    """Lower-cased whole words. An unknown word gets a hashed id past all others, so it matches itself."""

    cls_token_id, sep_token_id = 1, 2

    def __init__(self, words: Sequence[str], extra_words: Sequence[str] = ()) -> None:
        self._ids = {word: index for index, word in enumerate([*words, *extra_words])}
        self.vocabulary_size, self.extra_word_count = len(words), len(extra_words)

    @classmethod
    def fit_vocabulary(cls, texts: Iterable[str], max_size: int) -> Self:
        counts = Counter(word for text in texts for word in split_lowercase_words(text))
        return cls(["[UNK]", "[CLS]", "[SEP]", *(word for word, _ in counts.most_common(max_size))])

    @classmethod
    def read_file(cls, path: Path) -> Self:
        with report_damaged_file(path):
            words = json.loads(path.read_bytes())
            size = words.index(_EXTRA_WORDS_MARKER) if _EXTRA_WORDS_MARKER in words else len(words)
            return cls(words[:size], words[size + 1 :])

    def add_extra_words(self, candidates: Iterable[str]) -> list[str]:
        """Give an id to each new candidate that is one token, and return those in order."""
        words = [
            word for word in candidates if word not in self._ids and split_lowercase_words(word) == [word]
        ]
        self._ids |= {word: index for index, word in enumerate(words, len(self._ids))}
        self.extra_word_count += len(words)
        return words

    def tokenize_texts(self, texts: Sequence[str]) -> Iterator[Tokens]:
        for text in texts:
            spans = find_word_spans(text)
            ids = [self._get_word_id(text[start:end].lower()) for start, end in spans.tolist()]
            yield _align_to_words(text, ids, spans, spans)

    def _get_word_id(self, word: str) -> int:
        return self._ids.get(word) or len(self._ids) + (zlib.crc32(word.encode(errors="replace")) >> 2)

    def get_vocabulary(self) -> list[str]:
        return list(self._ids)[: self.vocabulary_size]

    def get_token_texts(self, text: str, ids: np.ndarray, offsets: np.ndarray) -> list[str]:
        special = {self.cls_token_id: "[CLS]", self.sep_token_id: "[SEP]"}
        return [special.get(id_) or text[start:end] for id_, (start, end) in zip(ids, offsets, strict=True)]

    def serialize_json(self) -> str:
        words = list(self._ids)
        if self.extra_word_count:
            words.insert(self.vocabulary_size, _EXTRA_WORDS_MARKER)
        return json.dumps(words)


class SubwordTokenizer(Tokenizer):
    """A pretrained model's own tokenizer."""

    def __init__(self, backend: tokenizers.Tokenizer, boundary_ids: Sequence[int] = ()) -> None:
        """`boundary_ids` open and close a sequence if the backend has no such tokens, as GPT-2's and T5's."""
        backend.no_padding()
        backend.no_truncation()
        backend.encode_special_tokens = True  # "[SEP]" in a user's text is text.
        self._backend, self.vocabulary_size = backend, backend.get_vocab_size()
        pair = backend.encode("a", "a")
        special_ids = [token for token, mask in zip(pair.ids, pair.special_tokens_mask, strict=True) if mask]
        self.encodes_pairs = len(special_ids) >= 3
        if not self.encodes_pairs and not boundary_ids:
            raise InputError(
                "this model has no token that starts or ends a sequence; choose another `embedding`"
            )
        self.cls_token_id, *self.separator_ids, self.sep_token_id = (
            special_ids if self.encodes_pairs else boundary_ids
        )
        self.passage_token_type = pair.type_ids[-1]

    @classmethod
    def load_pretrained(cls, name: str, revision: str | None = None) -> Self:
        config = read_hub_config(name, revision)
        if path := find_model_file(name, "tokenizer.json", revision):
            with report_damaged_file(path):
                backend = tokenizers.Tokenizer.from_file(str(path))
        else:
            with report_damaged_file(name):
                tokenizer = transformers.AutoTokenizer.from_pretrained(
                    name, revision=revision, trust_remote_code=False
                )
                backend = tokenizer.backend_tokenizer
        keys = ("bos_token_id", "decoder_start_token_id", "eos_token_id")
        ids = [config[key] for key in keys if isinstance(config.get(key), int)]
        return cls(backend, ids[:1] + ids[-1:])

    @classmethod
    def read_file(cls, path: Path) -> Self:
        with report_damaged_file(path):
            return cls(tokenizers.Tokenizer.from_str(path.read_text(encoding="utf-8")))

    def tokenize_texts(self, texts: Sequence[str]) -> Iterator[Tokens]:
        for chunk in batched(texts, _ENCODING_BATCH_SIZE, strict=False):
            # The library rejects the lone surrogates that JSON can hold; one "?" each keeps the offsets.
            encodable = [text.encode(errors="replace").decode() for text in chunk]
            spaced = [_WORD_SEPARATOR.sub(" ", text) for text in encodable]
            encodings = self._backend.encode_batch(spaced, add_special_tokens=False)
            for text, encoding in zip(encodable, encodings, strict=True):
                pieces = np.array(encoding.offsets, dtype=np.int32).reshape(-1, 2)
                yield _align_to_words(text, encoding.ids, pieces, find_word_spans(text, split_clitics=True))

    def get_vocabulary(self) -> list[str]:
        ids = self._backend.get_vocab()
        return sorted(ids, key=ids.__getitem__)

    def get_token_texts(self, text: str, ids: np.ndarray, offsets: np.ndarray) -> list[str]:
        # Decoded, because a byte-level vocabulary spells " café" as "ĠcafÃ©".
        return [self._backend.decode([id_], skip_special_tokens=False).strip() for id_ in ids.tolist()]

    def serialize_json(self) -> str:
        return self._backend.to_str()


def _align_to_words(text: str, ids: list[int], pieces: np.ndarray, words: np.ndarray) -> Tokens:
    """Widen each of the [T, 2] pieces to the [W, 2] words that it touches."""
    first_word = words[:, 1].searchsorted(pieces[:, 0], side="right")
    last_word = words[:, 0].searchsorted(pieces[:, 1], side="left") - 1
    is_in_word = first_word <= last_word  # Byte-level tokenizers emit whitespace-only tokens.
    first_word, last_word = first_word[is_in_word], last_word[is_in_word]
    offsets = np.empty((len(first_word), 2), dtype=np.int32)
    offsets[:, 0], offsets[:, 1] = words[first_word, 0], words[last_word, 1]
    flags = np.ones((len(first_word), 3), dtype=bool)
    flags[:, CAPITALIZED] = [text[start].isupper() for start in offsets[:, 0].tolist()]
    flags[1:, STARTS_WORD] = flags[:-1, ENDS_WORD] = first_word[1:] > last_word[:-1]
    return Tokens(np.array(ids, dtype=np.int32)[is_in_word], offsets, flags)
