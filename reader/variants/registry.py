"""Transforms by name: the built-in ones, and those that plug-ins register."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from random import Random

from embeddings.errors import InputError
from reader.data.schema import Example
from reader.variants.backtranslation import add_backtranslated_variants
from reader.variants.collector import VariantCollector
from reader.variants.settings import BACKTRANSLATION, SYNONYMS, VariantSettings
from reader.variants.synonyms import add_synonym_variants

type TransformFunction = Callable[[Example, Random], Iterable[Example]]


@dataclass(frozen=True)
class BatchTransform:
    """A transform that receives all originals at once, so that its model can process them in batches."""

    id_suffix: str
    add_variants: Callable[[Sequence[Example], VariantSettings, VariantCollector], None]


_transforms: dict[str, TransformFunction | BatchTransform] = {
    SYNONYMS: BatchTransform("syn", add_synonym_variants),
    BACKTRANSLATION: BatchTransform("bt", add_backtranslated_variants),
}


def register_transform[F: TransformFunction](name: str) -> Callable[[F], F]:
    """Return a decorator that registers `function(example, rng) -> Iterable[Example]` as `name`.

    Registering a name again replaces its function, so that a notebook's cell can run twice.
    """
    if not isinstance(name, str) or not name.strip():
        raise InputError(f'a transform\'s name is {name!r}; write @register_transform("my_transform")')
    if isinstance(_transforms.get(name), BatchTransform):
        raise InputError(f"{name!r} is a built-in transform; register yours under another name")

    def register_function(function: F) -> F:
        _transforms[name] = function
        return function

    return register_function


def get_transform(name: str) -> TransformFunction | BatchTransform:
    if name not in _transforms:
        raise InputError(
            f"`transform` {name!r} is not registered; choose from {', '.join(sorted(_transforms))}, "
            "or give `plugin` the module that registers it"
        )
    return _transforms[name]
