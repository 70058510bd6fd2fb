"""Synonym replacement that preserves a question's meaning, and the words on which its answer depends."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import takewhile

from nltk.tag import PerceptronTagger

from augmentation.lexicon import INVARIANT, Rule, load_rules
from augmentation.morphology import get_base_forms, get_lemmas, match_inflection
from augmentation.protected_words import find_quoted_offsets, is_proper_noun, is_protected_word
from augmentation.questions import Question, extract_words
from augmentation.seeding import create_rng
from augmentation.syntax import NOUN_MODIFIER_TAGS, Token, tag_question
from augmentation.wordnet import Collocations

NLTK_DATA = ("wordnet", "averaged_perceptron_tagger_eng")

# Not part of something longer, such as "well-known", "e.g.", a path or a word with a combining accent.
WORD_START = re.compile(r"(?<![^\s(])")
WORD_END = re.compile(r"(?:['’]s)?[?!.,;:)]*(?:\s|$)")
# A verb or an adjective selects these, so its synonym may need another: "believe in", but not "think in".
COMPLEMENT_MARKER = re.compile(
    "to|as|of|for|on|upon|with|from|into|that|about|against|up|out|off|down|over|away|back|through|around"
)
# The word after these is a name or a citation: "the term war", "is called theory".
MENTION_MARKERS = frozenset({"term", "word", "phrase", "called", "named"})


@dataclass(frozen=True, slots=True)
class ReplaceableWord:
    """The character span of a word that may be replaced, and its inflected synonyms."""

    start: int
    end: int
    candidates: tuple[str, ...]

    def apply_synonym(self, text: str, synonym: str) -> str:
        return text[: self.start] + synonym + text[self.end :]


class WordNetSynonyms:
    """Replaces one random word of each question: every further replacement is another risk to its meaning.

    It never replaces a protected word, a name, an acronym, a quotation, a hyphenated word, a word of the
    answer, or part of a noun compound, a WordNet collocation or an adjective-noun pair that the passage
    repeats. A lower-case word counts as a name if the passage has it only capitalised.
    """

    def __init__(self) -> None:
        self._tagger = PerceptronTagger()
        self._rules = load_rules()
        self._phrases = {lemma for _, lemma in self._rules if " " in lemma}
        self._collocations = Collocations()

    def reword_questions(self, questions: Iterable[Question], seed: int) -> list[str]:
        """Return one rewording of each question, or its own text if no word is replaceable."""
        return [self._reword_question(question, seed) for question in questions]

    def find_replaceable_words(self, question: Question) -> list[ReplaceableWord]:
        text = question.text
        tokens = tag_question(self._tagger, text, self._phrases)
        quoted_offsets = find_quoted_offsets(text)
        answer_lemmas = _extract_lemmas(" ".join(question.answers))
        question_words = {token.word for token in tokens}
        targets = []
        for index, token in enumerate(tokens[1:-1], 1):
            # A first word such as "Besides" is capitalised without being a name.
            is_sentence_initial = index == 1 and token.pos is None and text[token.start].isupper()
            apply_case = str.capitalize if is_sentence_initial else str.lower
            if not _is_standalone(text, token, apply_case(token.word)) or token.start in quoted_offsets:
                continue
            candidates = tuple(
                apply_case(synonym)
                for synonym in dict.fromkeys(self._iterate_synonyms(tokens, index, question.context))
                if synonym not in question_words
                and answer_lemmas.isdisjoint(_extract_lemmas(synonym))
                and _matches_article(tokens[index - 1].word, synonym)
            )
            if (
                candidates
                and not is_protected_word(token.word)
                and answer_lemmas.isdisjoint(_extract_lemmas(token.word))
                and not _is_passage_term(question.context, tokens, index)
            ):
                targets.append(ReplaceableWord(token.start, token.end, candidates))
        return targets

    def _reword_question(self, question: Question, seed: int) -> str:
        if not (targets := self.find_replaceable_words(question)):
            return question.text
        rng = create_rng(seed, "synonyms", question.key, question.text)
        target = rng.choice(targets)
        return target.apply_synonym(question.text, rng.choice(target.candidates))

    def _iterate_synonyms(self, tokens: Sequence[Token], index: int, context: str) -> Iterator[str]:
        """Yield the inflected synonyms of every rule that applies to `tokens[index]`."""
        previous, token, following = tokens[index - 1 : index + 2]
        is_fixed = previous.word == "how" or previous.word[:1].isdigit() or previous.word in MENTION_MARKERS
        if is_fixed and token.pos != "VERB":
            return
        for rule in self._find_rules(INVARIANT, token.word, tokens, index, context):
            yield from rule.synonyms
        if token.pos is None or _is_in_compound(previous, token, following):
            return
        # In "To what does it lead?", the verb's preposition starts the question.
        marker = tokens[1].word if "END" in following.features else following.word
        has_complement = token.pos != "NOUN" and COMPLEMENT_MARKER.fullmatch(marker)
        for lemma in get_lemmas(token.word).get(token.pos, ()):
            for rule in self._find_rules(token.pos, lemma, tokens, index, context):
                if not has_complement or marker in rule.frame:
                    forms = (
                        match_inflection(token.word, lemma, synonym, token.pos, "PASSIVE" in token.features)
                        for synonym in rule.synonyms
                    )
                    yield from filter(None, forms)

    def _find_rules(
        self, section: str, lemma: str, tokens: Sequence[Token], index: int, context: str
    ) -> list[Rule]:
        if (section, lemma) not in self._rules:
            return []
        token = tokens[index]
        features = {
            "form": token.features - get_base_forms(token.word) | {token.word},
            "previous": tokens[index - 1].features,
            "next": tokens[index + 1].features,
            "clause": _merge_features(
                takewhile(lambda other: "END" not in other.features, tokens[index + 1 :])
            ),
            "later": _merge_features(tokens[index + 1 :]),
            "passage": _extract_vocabulary(context),
            "any": _merge_features([*tokens[:index], *tokens[index + 1 :]]),
        }
        return [
            rule
            for rule in self._rules[section, lemma]
            if rule.matches_features(features) and not self._is_in_collocation(rule, tokens, index)
        ]

    def _is_in_collocation(self, rule: Rule, tokens: Sequence[Token], index: int) -> bool:
        """Return whether `tokens[index]` is in an expression, except a pair that `rule` names."""
        spans = [(start, start + 3) for start in range(max(0, index - 2), index + 1)]
        if not rule.requires_value("previous", tokens[index - 1].word):
            spans.append((index - 1, index + 1))
        next_word = tokens[index + 1].word
        if next_word not in rule.frame and not rule.requires_value("next", next_word):
            spans.append((index, index + 2))
        return any(
            self._collocations.contains_phrase([token.word for token in tokens[start:end]])
            for start, end in spans
        )


def _is_standalone(text: str, token: Token, spelling: str) -> bool:
    """Return whether `text` has `token` as `spelling`, and not as part of a longer word."""
    return bool(
        text[token.start : token.end] == spelling
        and WORD_START.match(text, token.start)
        and WORD_END.match(text, token.end)
    )


def _is_in_compound(previous: Token, token: Token, following: Token) -> bool:
    """Return whether `token` is in a noun compound ("broadcast partner") or is a verb used as a modifier."""
    if token.pos == "NOUN":
        return previous.tag in ("NN", "NNS") or following.tag in ("NN", "NNS")
    if token.pos == "VERB":
        is_participle = token.tag == "VBN" or token.word.endswith("ed")
        modifies_noun = is_participle and following.pos == "NOUN" and previous.tag in ("IN", "WDT")
        return modifies_noun or previous.tag in NOUN_MODIFIER_TAGS
    return False


def _is_passage_term(context: str, tokens: Sequence[Token], index: int) -> bool:
    """Return whether `context` uses `tokens[index]` as a name, or in a repeated adjective-noun pair."""
    if tokens[index].pos in ("NOUN", "ADJ") and is_proper_noun(context, tokens[index].word):
        return True
    return any(
        (first.pos, second.pos) == ("ADJ", "NOUN")
        and context.lower().count(f"{first.word} {second.word}") > 1
        for first, second in (tokens[index - 1 : index + 1], tokens[index : index + 2])
    )


def _merge_features(tokens: Iterable[Token]) -> set[str]:
    return {feature for token in tokens for feature in token.features}


@lru_cache(maxsize=1)
def _extract_vocabulary(context: str) -> frozenset[str]:
    return frozenset(extract_words(context))


def _extract_lemmas(text: str) -> set[str]:
    return {form for word in extract_words(text) for form in get_base_forms(word)}


def _matches_article(previous_word: str, synonym: str) -> bool:
    """Return False if `previous_word` is "a" or "an" and is the wrong article for `synonym`."""
    if previous_word not in ("a", "an"):
        return True
    return (previous_word == "an") == bool(
        re.match(r"(?!eu|uni|u[st][aeiu]|one)[aeiou]|hon[eo]|heir", synonym)
    )
