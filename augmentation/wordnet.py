"""WordNet's multi-word expressions, inside which no word can be replaced."""

import re
from collections.abc import Sequence
from itertools import product

from nltk.corpus import CorpusReader, LazyCorpusLoader

from augmentation.morphology import get_base_forms


class Collocations:
    """Expressions such as "high school" and "head of state". Requires NLTK's `wordnet`."""

    def __init__(self) -> None:
        # Each line of an index starts with a lemma. NLTK's own reader takes seconds to parse the rest too.
        index = LazyCorpusLoader("wordnet", CorpusReader, r"index\.(noun|verb|adj|adv)").raw()
        self._phrases = frozenset(name.replace("_", " ") for name in re.findall(r"(?m)^\S+_\S+", index))

    def contains_phrase(self, words: Sequence[str]) -> bool:
        """Return whether the lower-case `words` are an expression in any inflection, as "took place" is."""
        return any(" ".join(forms) in self._phrases for forms in product(*map(get_base_forms, words)))
