"""The options that `reader train` and `reader augment` share."""

from dataclasses import dataclass
from typing import Literal

from embeddings.errors import InputError
from reader.utils.arguments import check_options, define_option

SYNONYMS = "synonyms"
BACKTRANSLATION = "backtranslation"
_GROUP = "augmentation"
_TORCH_SEED_LIMITS = (-(2**63), 2**64 - 1)


@dataclass(frozen=True, kw_only=True)
class VariantSettings:
    """How training examples are augmented.

    The names in `transform` are resolved only when they run, so stored settings load without their plug-in.
    """

    seed: int = define_option(
        0, "seed of every random choice", "N", group="optimization", limits=_TORCH_SEED_LIMITS
    )
    transform: tuple[str, ...] = define_option(
        (),
        f"transforms of the training data: a plug-in's, {SYNONYMS} or {BACKTRANSLATION}",
        "NAME",
        group=_GROUP,
    )
    syn_prob: float = define_option(
        0.0, "probability that a training question gets a synonym variant", "P", group=_GROUP, limits=(0, 1)
    )
    synonyms: Literal["wordnet", "contextual", "nlpaug"] = define_option(
        "wordnet", "how synonyms are selected", group=_GROUP
    )
    backtranslate: int = define_option(
        0, "backtranslated variants per training example", "N", group=_GROUP, limits=(0, 10_000)
    )
    translator: str = define_option(
        "opus-mt", "opus-mt, or the hub id or directory of an M2M100 or T5 model", "NAME", group=_GROUP
    )
    pivots: tuple[str, ...] = define_option(
        ("near",), "language codes to translate through, or near or far", "CODE", group=_GROUP
    )
    hops: int = define_option(
        1, "consecutive round trips, each through another pivot", "N", group=_GROUP, limits=(1, 100)
    )
    translate_questions: bool = define_option(False, "backtranslate the questions too", group=_GROUP)

    def __post_init__(self) -> None:
        check_options(self)
        for name in ("transform", "pivots"):  # A list would make equal settings compare unequal.
            object.__setattr__(self, name, tuple(getattr(self, name)))
        if not self.pivots:
            raise InputError("`pivots` is empty; give language codes such as fr de, or near or far")

    @property
    def enabled_transforms(self) -> tuple[str, ...]:
        """The name of each transform that runs, once, with the built-in ones first."""
        options = {SYNONYMS: self.syn_prob, BACKTRANSLATION: self.backtranslate}
        builtins = [name for name, value in options.items() if value or name in self.transform]
        return tuple(dict.fromkeys([*builtins, *self.transform]))
