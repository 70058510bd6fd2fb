"""Models and configurations of transformers, loaded from safetensors and JSON alone."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

lazy import transformers

from embeddings.errors import InputError
from embeddings.hub import (
    WEIGHTS_FILE,
    find_model_file,
    read_hub_config,
    report_damaged_file,
    require_model_file,
)

# The names under which DistilBERT, GPT-2 and T5 store BERT's sizes.
_CONFIG_ALIASES = {
    "hidden_size": ("dim", "n_embd", "d_model"),
    "num_hidden_layers": ("n_layers", "n_layer", "num_layers"),
    "max_position_embeddings": ("n_positions",),
}
_DEFAULT_MAX_POSITIONS = 512


def read_encoder_config(name: str, revision: str | None = None) -> dict[str, Any]:
    """Return the model's config.json, with its sizes under BERT's names too."""
    config = read_hub_config(name, revision)
    for key, aliases in _CONFIG_ALIASES.items():
        config.setdefault(key, next((config[alias] for alias in aliases if alias in config), None))
    if not all(config.get(key) for key in ("model_type", "hidden_size", "num_hidden_layers")):
        raise InputError(f"'{name}' is not a pretrained transformer; to continue from a run, use `init`")
    return config


def get_max_positions(config: dict[str, Any]) -> int:
    """Return the maximum sequence length. The RoBERTa family reserves two positions for padding."""
    reserved = 2 if "roberta" in config["model_type"] or config["model_type"] in ("mpnet", "camembert") else 0
    return (config.get("max_position_embeddings") or _DEFAULT_MAX_POSITIONS) - reserved


def create_transformers_config(config: dict[str, Any]) -> Any:
    """Build the configuration without the keys by which an untrusted file could select code to run."""
    safe_config = {
        key: value
        for key, value in config.items()
        if "implementation" not in key and key not in ("auto_map", "quantization_config")
    }
    return transformers.AutoConfig.for_model(**safe_config)


def load_pretrained(
    auto_class: str, name: str, dtype: Any, revision: str | None = None, **config_overrides: Any
) -> Any:
    # Downloading here, not in transformers, gives each failure its own message.
    if not any(
        find_model_file(name, file, revision) for file in (WEIGHTS_FILE, f"{WEIGHTS_FILE}.index.json")
    ):
        require_model_file(name, WEIGHTS_FILE, revision)
    with report_damaged_file(name), silence_transformers():
        config = create_transformers_config(read_hub_config(name, revision))
        config.update(config_overrides)
        return getattr(transformers, auto_class).from_pretrained(
            name, config=config, dtype=dtype, revision=revision, use_safetensors=True, trust_remote_code=False
        )


@contextmanager
def silence_transformers() -> Iterator[None]:
    """Suppress progress bars and reports on unused heads, then restore the caller's settings."""
    logging = transformers.logging
    verbosity, had_progress_bar = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_progress_bar:
            logging.enable_progress_bar()
