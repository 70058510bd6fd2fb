"""Embeddings by name. Imports no torch, so that a command can check its flags first."""

import re
from collections.abc import Callable
from pathlib import Path

from embeddings.errors import InputError
lazy from embeddings.base import Embedding

ENCODER = "encoder"
"""The registered name that serves `distilbert`, and every hub id and directory."""
STATIC_EMBEDDINGS = ("random", "glove")
_BUILT_IN_NAMES = (*STATIC_EMBEDDINGS, ENCODER, "distilbert")
_classes: dict[str, type[Embedding]] = {}


def register_embedding[Subclass: type[Embedding]](name: str) -> Callable[[Subclass], Subclass]:
    """Make the decorated subclass of `Embedding` available as `embedding=name`.

    Registering a name again replaces its class, as rerunning a notebook's cell must.
    """
    if not isinstance(name, str) or not re.fullmatch(r"\w[\w-]*", name):
        raise InputError(f"an embedding cannot be named {name!r}; use letters, digits, '_' and '-'")

    def register_class(subclass: Subclass) -> Subclass:
        if not (isinstance(subclass, type) and issubclass(subclass, Embedding)):
            raise InputError(
                f"the embedding {name!r} is not a subclass of reader.Embedding; derive it from that"
            )
        if name in _BUILT_IN_NAMES and not subclass.__module__.startswith("embeddings."):
            raise InputError(f"the embedding {name!r} is built in; choose another name")
        _classes[name] = subclass
        return subclass

    return register_class


def get_embedding_class(name: str) -> type[Embedding]:
    """Return a registered class. It imports nothing, since `name` may come from an untrusted file."""
    if name not in _classes:
        raise InputError(
            f"the embedding {name!r} is not registered; import the module that registers it, "
            "or name that module with `plugin`"
        )
    return _classes[name]


def list_plugin_names() -> list[str]:
    return [name for name in _classes if name not in _BUILT_IN_NAMES]


def split_embedding_names(embedding: str) -> list[str]:
    """Split `glove+distilbert` into its parts. A directory's own name may contain a plus sign."""
    if not all(names := [embedding] if Path(embedding).is_dir() else embedding.split("+")):
        raise InputError(f"`embedding` {embedding!r} has an empty part; write A or A+B")
    return names


def is_encoder(name: str) -> bool:
    """Return whether `name` stands for a pretrained transformer."""
    return name not in STATIC_EMBEDDINGS and name not in list_plugin_names()


def is_local_encoder(name: str) -> bool:
    return is_encoder(name) and name != "distilbert" and Path(name).is_dir()
