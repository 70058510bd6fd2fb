"""Tokens of a question, with part-of-speech tags that are corrected for question word order."""

import re
from collections.abc import Container
from dataclasses import dataclass

from nltk.tag import PerceptronTagger

from augmentation.morphology import get_base_forms, get_lemmas

# The tagger expects the Treebank's tokens, in which "didn't" is "did" and "n't".
TOKEN = re.compile(r"\w+(?=n['’]t\b)|n['’]t\b|['’]s\b|\w+(?:[-.,/]\w+)*|\S")
POS_BY_TAG_PREFIX = {"NN": "NOUN", "VB": "VERB", "JJ": "ADJ"}
NOUN_MODIFIER_TAGS = frozenset({"DT", "PRP$", "POS", "JJ", "JJR", "JJS"})
NOUN_PHRASE_TAG_PREFIXES = ("NN", "JJ", "DT", "PRP", "CD", "WP", "WDT")
MAX_PHRASE_LENGTH = 4
FORMS_OF_BE = frozenset({"is", "are", "was", "were", "be", "been", "being"})
FORMS_OF_DO = frozenset({"do", "does", "did"})


@dataclass(frozen=True, slots=True)
class Token:
    """A lower-case word or phrase, and its character span."""

    word: str
    tag: str
    start: int
    end: int
    features: frozenset[str]
    """The word, its lemmas, its tag and its classes: NOUN, VERB, ADJ, NP (starts a noun phrase),
    PASSIVE, and END (punctuation, or either boundary of the text)."""

    @property
    def pos(self) -> str | None:
        return POS_BY_TAG_PREFIX.get(self.tag[:2])


BOUNDARY = Token("", "", 0, 0, frozenset({"END"}))


def tag_question(tagger: PerceptronTagger, text: str, phrases: Container[str]) -> list[Token]:
    """Return the tokens of `text`, between two `BOUNDARY` tokens. Each of `phrases` is a single token."""
    matches = list(TOKEN.finditer(text))
    words = [match.group().lower() for match in matches]
    tags = _correct_tags(words, [tag for _, tag in tagger.tag([match.group() for match in matches])])
    tokens = []
    follows_be = False
    index = 0
    while index < len(words):
        length = _get_phrase_length(words[index : index + MAX_PHRASE_LENGTH], phrases)
        word, tag = " ".join(words[index : index + length]), tags[index]
        start, end = matches[index].start(), matches[index + length - 1].end()
        tokens.append(Token(word, tag, start, end, _compute_features(word, tag, follows_be)))
        follows_be = word in FORMS_OF_BE or (follows_be and tag not in ("VBN", "VBD", "WDT", "WP"))
        index += length
    return [BOUNDARY, *tokens, BOUNDARY]


def _get_phrase_length(words: list[str], phrases: Container[str]) -> int:
    """Return the length of the longest prefix of `words` that is a form of one of `phrases`, or 1."""
    for length in range(len(words), 1, -1):
        if any(" ".join([head, *words[1:length]]) in phrases for head in get_base_forms(words[0])):
            return length
    return 1


def _correct_tags(words: list[str], tags: list[str]) -> list[str]:
    tags = tags.copy()
    for index, word in enumerate(words[1:], 1):
        # In "When was the bridge built?", the tagger reads the verb as the end of the noun phrase.
        if tags[index] in ("NN", "JJ") and tags[index - 1].startswith("NN"):
            if _is_past_form(word):
                tags[index] = "VBN"
            elif get_lemmas(word) == {"VERB": (word,)}:
                tags[index] = "VB"
        # In "What types of", it expects a verb after the question word.
        is_partitive = words[index - 1] in ("what", "which") and words[index + 1 : index + 2] == ["of"]
        if is_partitive and (lemmas := get_lemmas(word).get("NOUN")):
            tags[index] = "NN" if word in lemmas else "NNS"
    if (verb_index := _find_mistagged_verb(words, tags)) is not None:
        tags[verb_index] = "VB"
    return tags


def _is_past_form(word: str) -> bool:
    lemmas = get_lemmas(word)
    return (
        "NOUN" not in lemmas and word not in lemmas.get("VERB", (word,)) and not word.endswith(("s", "ing"))
    )


def _find_mistagged_verb(words: list[str], tags: list[str]) -> int | None:
    """Return the index of the infinitive that "do" or a modal requires, if no token is tagged as one.

    The tagger was trained on statements, so it reads "last" in "does a game last" as an adjective.
    """
    auxiliary_index = next(
        (index for index, word in enumerate(words) if word in FORMS_OF_DO or tags[index] == "MD"), len(words)
    )
    indices = [index for index in range(auxiliary_index + 1, len(words)) if words[index - 1] != "to"]
    if any(tags[index] in ("VB", "VBP") for index in indices):
        return None
    candidates = [
        index
        for index in indices
        if words[index] in get_lemmas(words[index]).get("VERB", ())
        and tags[index] != "NNP"
        and tags[index - 1].startswith(("NN", "PRP", "RB"))
        and tags[index - 1] != "PRP$"
    ]
    # In "did the army base move", the last of adjacent candidates is the verb.
    return next((index for index in candidates if index + 1 not in candidates), None)


def _compute_features(word: str, tag: str, follows_be: bool) -> frozenset[str]:
    classes = {
        "NP": tag.startswith(NOUN_PHRASE_TAG_PREFIXES),
        "PASSIVE": follows_be and tag in ("VBN", "VBD"),
        "END": not any(map(str.isalnum, word)),
    }
    pos = POS_BY_TAG_PREFIX.get(tag[:2], tag)
    return get_base_forms(word) | {tag, pos} | {name for name, applies in classes.items() if applies}
