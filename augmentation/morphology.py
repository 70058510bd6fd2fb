"""Lemmas and inflection."""

from functools import cache

from lemminflect import getAllInflections, getAllLemmas


@cache
def get_lemmas(word: str) -> dict[str, tuple[str, ...]]:
    """Return the possible lemmas of the lower-case `word`, by universal part-of-speech tag.

    Here and below, only the first word of a phrase, such as "took place", is inflected.
    """
    head, space, remainder = word.partition(" ")
    return {
        pos: tuple(lemma + space + remainder for lemma in lemmas)
        for pos, lemmas in getAllLemmas(head).items()
    }


@cache
def get_base_forms(word: str) -> frozenset[str]:
    """Return the lower-case `word` and all of its possible lemmas."""
    return frozenset({word}.union(*get_lemmas(word).values()))


@cache
def match_inflection(word: str, lemma: str, synonym: str, pos: str, is_passive: bool) -> str | None:
    """Return the form of `synonym` that is correct for every possible tag of `word`, if there is one.

    "started" may be a past tense or a participle, and taggers confuse the two. "commenced" is valid
    as either, whereas "began" is not.
    """
    if word == lemma and pos != "VERB":
        return synonym
    tags = {tag for tag, forms in _get_inflections(lemma, pos).items() if word in forms}
    if is_passive:
        tags &= {"VBN"}
    inflections = _get_inflections(synonym, pos)
    forms = {inflections.get(tag, (None,))[0] for tag in tags}
    return forms.pop() if len(forms) == 1 else None


def _get_inflections(lemma: str, pos: str) -> dict[str, tuple[str, ...]]:
    head, space, remainder = lemma.partition(" ")
    inflections = {
        tag: tuple(form + space + remainder for form in forms)
        for tag, forms in getAllInflections(head, pos).items()
    }
    if "VBD" in inflections:
        inflections.setdefault("VBN", inflections["VBD"])  # Regular participles are not listed.
    return inflections
