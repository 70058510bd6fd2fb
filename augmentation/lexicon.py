"""The substitution rules of `lexicon.txt`, whose header describes the format."""

from collections import defaultdict
from collections.abc import Mapping, Set
from dataclasses import dataclass
from importlib.resources import files

INVARIANT = "INVARIANT"
"""The section of words that are matched without a part of speech, and whose synonyms are not inflected."""


@dataclass(frozen=True, slots=True)
class Rule:
    """Synonyms of one sense of a lemma, and the conditions that select that sense."""

    synonyms: tuple[str, ...]
    required: tuple[tuple[str, frozenset[str]], ...]
    forbidden: tuple[tuple[str, frozenset[str]], ...]
    frame: frozenset[str]
    """The prepositions and particles that the synonyms take as the lemma does."""

    def matches_features(self, features: Mapping[str, Set[str]]) -> bool:
        return all(values & features[name] for name, values in self.required) and not any(
            values & features[name] for name, values in self.forbidden
        )

    def requires_value(self, name: str, value: str) -> bool:
        return any(name == other and value in values for other, values in self.required)


def load_rules() -> dict[tuple[str, str], list[Rule]]:
    """Return the rules by section and lemma."""
    rules = defaultdict(list)
    section = ""
    for line in files("augmentation").joinpath("lexicon.txt").read_text(encoding="utf-8").splitlines():
        if line.startswith("["):
            section = line.strip("[]")
        elif line and not line.startswith("#"):
            lemmas, definition = line.split(">")
            rule = _parse_rule(definition)
            for lemma in lemmas.split():
                rules[section, lemma.replace("_", " ")].append(rule)
    return dict(rules)


def _parse_rule(definition: str) -> Rule:
    synonyms, _, conditions = definition.partition("|")
    required, forbidden, frame = [], [], frozenset[str]()
    for condition in conditions.split():
        name, value_list = condition.split("=")
        values = frozenset(value_list.replace("_", " ").split(","))
        if name == "frame":
            frame = values
        elif name.endswith("!"):
            forbidden.append((name.removesuffix("!"), values))
        else:
            required.append((name, values))
    phrases = tuple(synonym.replace("_", " ") for synonym in synonyms.split())
    return Rule(phrases, tuple(required), tuple(forbidden), frame)
