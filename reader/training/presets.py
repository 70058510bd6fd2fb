"""A run's configuration, from the given options, its recipe and the model that it continues from."""

import difflib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any, get_origin

from embeddings.errors import InputError
from embeddings.registry import is_encoder, is_local_encoder, split_embedding_names
from reader.models.config import ModelConfig
from reader.models.directory import read_model_config
from reader.training.config import OPTION_TYPES, TrainingConfig
from reader.utils.arguments import iterate_options
from reader.variants.settings import VariantSettings

type Options = dict[str, Any]

INHERITED_OPTIONS = (
    *("embedding", "tokenizer", "layer", "recipe", "architecture", "depth", "hidden"),
    *("alignment", "question_pooling", "match_features"),
)
"""What `init` determines."""

_PLAIN_ADAM = {"schedule": "constant", "beta2": 0.999, "negatives": 0.0}
_PAPER_NETWORK = {
    "standardize": False,
    "passage_input": "concatenated",
    "shared_pooling": True,
    "span_search": "start_first",
    "match_features": False,
    "max_answer_tokens": 15,
}
_PAPER_TRAINING = _PLAIN_ADAM | {
    "learning_rate": 1e-3,
    "weight_decay": 0.0,
    "clip": 0.5,
    "batch_size": 192,
    "dropout": 0.0,
    "epochs": 10,
    "patience": 3,
    "vocabulary": 50_000,
    "synonyms": "nlpaug",
    "variant_sampling": "all",
}
_TRANSFORMER = _PLAIN_ADAM | {"learning_rate": 3e-5, "weight_decay": 0.01, "batch_size": 16, "epochs": 3}
_FEW_EXAMPLES = {"learning_rate": 5e-4, "schedule": "linear", "batch_size": 16, "epochs": 4, "patience": 0}


def resolve_config(**options: Any) -> TrainingConfig:
    """Fill in what was not given from the recipe, the architecture and the model named by `init`."""
    given = _normalize_options(options)
    values = (_inherit_options(given) if given.get("init") else {}) | given
    if values.get("glove"):
        values.setdefault("embedding", "glove")
    names = split_embedding_names(values.setdefault("embedding", "distilbert"))
    values.setdefault("tokenizer", "wordpiece" if any(map(is_encoder, names)) else "words")
    # The model may be loaded from any working directory.
    values["embedding"] = "+".join(
        str(Path(name).resolve()) if is_local_encoder(name) else name for name in names
    )
    if not values.get("dev") and values.get("train", TrainingConfig.train) == TrainingConfig.train:
        values["dev"] = ("squad-dev",)
    values = _select_preset(values) | values
    if "rescorer" in given:
        values["rescore"] = given.get("rescore", True)
    model_fields = _select_fields(values, ModelConfig)
    model_fields.pop("rescorer", None)  # The option is a name, which the run resolves to weights.
    config = TrainingConfig(
        model=ModelConfig(**model_fields),
        variants=VariantSettings(**_select_fields(values, VariantSettings)),
        **_select_fields(values, TrainingConfig),
    )
    _check_conflicts(config, given)
    return config


def list_inapplicable_options(config: TrainingConfig) -> dict[str, str]:
    """Return each option that cannot affect this run, with what it needs."""
    model, names = config.model, split_embedding_names(config.model.embedding)
    requirements: dict[str, str] = {}
    if model.architecture == "transformer":
        options = ("layer", "depth", "hidden", "alignment", "question_pooling", "match_features", "dropout")
        requirements |= dict.fromkeys((*options, "freeze_embeddings"), "the BiLSTM")
    else:
        requirements["reinit_layers"] = "`architecture` transformer"
        if model.passage_input == "concatenated":
            requirements |= dict.fromkeys(("depth", "match_features"), "the fast recipe")
        if all(map(is_encoder, names)) and len(model.layer) < 2:
            requirements["freeze_embeddings"] = (
                "an embedding with weights to train; an encoder is always frozen"
            )
    if not any(map(is_encoder, names)):
        requirements["layer"] = "a frozen encoder"
    if "glove" not in names or config.init:
        requirements["glove"] = "`embedding` glove, and no `init`"
    return requirements


def _normalize_options(options: Options) -> Options:
    """Accept keywords as Python callers write them: one value for a list, a Path, or `no_x=True`."""
    types = {option.name: option.type for option in iterate_options(*OPTION_TYPES)}
    normalized: Options = {}
    for name, value in options.items():
        if types.get(name.removeprefix("no_")) is bool and name.startswith("no_"):
            name, value = name.removeprefix("no_"), not value
        if name not in types:
            suggestions = "".join(
                f"; did you mean `{match}`?" for match in difflib.get_close_matches(name, types, 1)
            )
            raise InputError(f"`{name}` is not an option of training{suggestions}")
        if name == "columns" and isinstance(value, dict):
            value = [f"{field}={column}" for field, column in value.items()]
        if value is not None and get_origin(types[name]) is tuple:
            items = value if isinstance(value, Iterable) and not isinstance(value, str) else [value]
            normalized[name] = tuple(map(_convert_path, items))
        elif value is not None:
            normalized[name] = str(value) if name == "device" else _convert_path(value)
    return normalized


def _convert_path(value: Any) -> Any:
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _inherit_options(given: Options) -> Options:
    start = read_model_config(given["init"])
    inherited = {name: getattr(start, name) for name in INHERITED_OPTIONS if name != "recipe"}
    if start.architecture == "bilstm":
        inherited["recipe"] = "paper" if start.passage_input == "concatenated" else "fast"
    for name, value in inherited.items():
        if given.get(name, value) != value:
            raise InputError(f"`init` {given['init']} has {name} {value}, not {given[name]}; drop `{name}`")
    if inherited.get("recipe") == "paper":  # Its preset would otherwise reset this.
        inherited["max_answer_tokens"] = start.max_answer_tokens
    if given.get("rescore") and not (start.rescorer or "rescorer" in given):
        raise InputError(
            f"`init` {given['init']} has no rescorer; drop `rescore`, or name one with `rescorer`"
        )
    return inherited | {"window": start.window, "stride": start.stride, "rescore": bool(start.rescorer)}


def _select_preset(values: Options) -> Options:
    preset: Options
    if values.get("architecture") == "transformer":
        preset = _TRANSFORMER
    else:
        preset = _PAPER_NETWORK | _PAPER_TRAINING if values.get("recipe") == "paper" else {}
        preset = preset | _FEW_EXAMPLES if values.get("init") else preset
    # A small dev set is too noisy to choose the best epoch by, but it does show a collapse.
    return preset | {"keep": "last-unless-worse"} if values.get("init") else preset


def _select_fields(values: Options, record_type: Any) -> Options:
    return {name: value for name, value in values.items() if name in record_type.__dataclass_fields__}


def _check_conflicts(config: TrainingConfig, given: Options) -> None:
    model, names = config.model, split_embedding_names(config.model.embedding)
    # Restating a default changes nothing, so scripts may pass one to every run.
    defaults = TrainingConfig().get_options() | _select_preset(config.get_options())
    for name, requirement in list_inapplicable_options(config).items():
        if given.get(name, defaults[name]) != defaults[name]:
            raise InputError(f"`{name}` needs {requirement}; drop it")
    if config.rescorer and not config.rescore:
        raise InputError("`rescorer` adds a rescorer and `no_rescore` removes it; drop one")
    if config.init:
        return
    encoders = list(filter(is_encoder, names))
    conflicts = [
        (
            len(encoders) > 1,
            f"`embedding` has several encoders or unregistered names ({', '.join(encoders)}); keep one",
        ),
        (
            encoders and model.tokenizer == "words",
            f"{model.embedding} reads word pieces; drop `tokenizer` words",
        ),
        (
            model.architecture == "transformer" and names != encoders,
            f"a transformer cannot be built on {model.embedding}; drop `embedding`",
        ),
        (config.keep == "last-unless-worse", "`keep` last-unless-worse needs `init`; choose best or last"),
        (config.rescore and not config.rescorer, "`rescore` needs `init` or `rescorer`; drop it"),
    ]
    for is_conflict, message in conflicts:
        if is_conflict:
            raise InputError(message)
