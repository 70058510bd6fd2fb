"""Formats 1 and 2 to the current one, for config.json, run.json and a checkpoint's progress.

Every value that a format implied is a literal here, so that no later default can change a stored model.
"""

from typing import Any

type Json = dict[str, Any]

FORMAT_1_BUNDLED_CALIBRATION = (0.7379190409344141, 0.0010000531990634334, 1.6852048109015034)
"""What a format-1 run with `init="bundled"` inherited. Its checkpoint does not hold it."""
FORMAT_1_BUNDLED_SHAPE = {
    "embedding": "distilbert",
    "tokenizer": "wordpiece",
    "layer": 4,
    "depth": 1,
    "hidden": 256,
}
# The same weights, in a file without and with its own digest.
FORMAT_1_BUNDLED_DIGEST = "e7a01e688df8134097892ee84be059eb8352482245c63f87d786d64ad3837463"
_FORMAT_1_BUNDLED_DIGEST_IN_FORMAT_2 = "7126b72926d0f62055ac924d2fd4305c62acb8d6f5a7c52d064d40d2ee8642f1"


def migrate_model_config(stored: Json) -> Json:
    version = stored["format_version"]
    stored = _migrate_format_1_config(stored) if version == 1 else stored
    return stored | {"rescorer": None} if version < 3 else stored


def migrate_run_identity(stored: Json) -> Json:
    """Give each new option the value that describes the run, and keep its `format_version`."""
    stored = stored if "format_version" in stored else _migrate_format_1_identity(stored)
    if stored["format_version"] < 3:
        return stored | {"options": stored["options"] | {"rescorer": None, "rescore": False}}
    return stored


def _migrate_format_1_config(stored: Json) -> Json:
    settings = stored["settings"]
    model = migrate_model_settings(settings)
    if stored["transformer"]:
        parts = []
    elif settings["embedding"] in ("random", "glove"):
        parts = [{"name": settings["embedding"], "config": {"embedding_dim": stored["embedding_width"]}}]
    else:
        is_default = settings["embedding"] == "distilbert"
        source = "distilbert/distilbert-base-uncased" if is_default else settings["embedding"]
        parts = [{"name": "encoder", "config": {"source": source, "revision": None, "digest": None}}]
    return model | {
        "embedding_parts": parts,
        "transformer": stored["transformer"],
        "calibration": stored["calibration"],
    }


def migrate_model_settings(settings: Json) -> Json:
    """Return the fields of `ModelConfig` that format 1's settings determine."""
    is_paper = settings["recipe"] == "paper" and settings["architecture"] == "bilstm"
    return {
        **{name: settings[name] for name in ("embedding", "architecture", "depth", "window", "stride")},
        "tokenizer": settings["tokenizer"] or "wordpiece",
        "layer": [] if settings["layer"] is None else [settings["layer"]],
        "hidden": settings.get("hidden", 256),  # 0.1.0 had no such setting.
        "alignment": "attention",
        "question_pooling": "attention",
        "match_features": not is_paper,
        "max_answer_tokens": 15 if is_paper else 30,
        "standardize": not is_paper,
        "passage_input": "concatenated" if is_paper else "projected",
        "shared_pooling": is_paper,
        "span_search": "start_first" if is_paper else "joint",
    }


def _migrate_format_1_identity(stored: Json) -> Json:
    settings = stored["settings"]
    digests = {name: values for name, values in stored["contents"].items() if values}
    model = migrate_model_settings(settings)
    options = settings | {
        **{
            name: model[name]
            for name in ("layer", "hidden", "alignment", "question_pooling", "match_features")
        },
        "max_answer_tokens": 15 if model["span_search"] == "start_first" else None,
        "freeze_embeddings": False,
        "transform": [],
        "columns": [],
        "variant_sampling": "all",
    }
    if settings["init"] and "embedding" in digests:  # A directory that transformers wrote counted as this.
        digests.setdefault("init", digests.pop("embedding"))
    if digests.get("init") == [FORMAT_1_BUNDLED_DIGEST]:
        digests["init"] = [_FORMAT_1_BUNDLED_DIGEST_IN_FORMAT_2]
    # Format 1 accepted these where they had no effect.
    if settings["architecture"] == "transformer":
        options["dropout"] = 0.1
    if settings["init"]:
        options["glove"] = None
        digests.pop("glove", None)
    return {"format_version": 1, "options": options, "digests": digests}


def migrate_progress(stored: Json) -> Json:
    version = stored.get("format_version", 1)
    stored = stored | {"steps": [], "initial_f1": None} if version == 1 else stored
    return stored | {"initial_config": None} if version < 3 else stored
