"""Golden tests: a renamed Python identifier must not change a key, a column or a seeded variant."""

import json

import pytest
from safetensors.torch import load_file

from reader.commands import main
from reader.data.loading import load_examples
from reader.models.directory import BUNDLED_DIRECTORY, read_model_config, serialize_model_config
from reader.training.config import TrainingConfig
from reader.training.identity import STORED_OPTIONS, compute_identity
from reader.training.presets import resolve_config
from reader.variants.augment import augment
from reader.variants.settings import VariantSettings


def test_weight_keys(train, tmp_path):
    assert train("--embedding", "random", "--depth", 2, "--hidden", 8, "--limit", 5) == 0
    affine_layers = [
        *(f"alignment.{name}" for name in ("project", "project_norm", "keys", "fuse", "fuse_norm")),
        *(f"revisits.0.{name}" for name in ("passage", "question", "passage_keys", "question_keys")),
        *("revisits.0.fuse", "revisits.0.norm", "pointer.start", "pointer.end"),
    ]
    expected = {f"{layer}.{kind}" for layer in affine_layers for kind in ("weight", "bias")}
    expected |= {
        f"{lstm}.{direction}.{kind}_l0"
        for lstm in ("question_lstm", "passage_lstms.0", "passage_lstms.1")
        for direction in ("forwards", "backwards")
        for kind in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    }
    expected |= {"embedding.vectors", "alignment.sharpness", "pointer.pooling.weight"}
    expected |= {"alignment.project_flags.weight", "alignment.fuse_matches.weight"}
    assert set(load_file(tmp_path / "run" / "model.safetensors")) == expected


def test_answer_json_fields(capsys):
    assert main(["ask", "When?", "--context", "At noon.", "--json"]) == 0
    (answer,) = json.loads(capsys.readouterr().out)
    assert list(answer)[:7] == ["text", "start", "end", "score", "document", "sentence", "file"]


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("wordnet", {"dev-007-syn1": "What was the chief cargo?"}),
        (
            "nlpaug",
            {
                "dev-002-syn1": "Who make up for the epithelial duct?",
                "dev-006-syn1": "What pull the barges?",
                "dev-007-syn1": "What was the chief payload?",
            },
        ),
    ],
)
def test_seeded_variants(sample, nltk_data, method, expected):
    examples = load_examples([sample / "dev.json"])[:8]
    variants = augment(examples, VariantSettings(syn_prob=0.4, synonyms=method, seed=3))[8:]
    assert [(variant.id, variant.question) for variant in variants] == list(expected.items())


def test_run_directory_files(train, tmp_path):
    assert train("--embedding", "random", "--hidden", 8, "--limit", 5) == 0
    config, identity, result = (
        json.loads((tmp_path / "run" / f"{name}.json").read_text()) for name in ("config", "run", "result")
    )
    assert config == {
        **{
            "format_version": 3,
            "architecture": "bilstm",
            "embedding": "random",
            "tokenizer": "words",
            "layer": [],
        },
        "embedding_parts": [{"name": "random", "config": {"embedding_dim": 300}}],
        **{
            "standardize": True,
            "depth": 1,
            "hidden": 8,
            "passage_input": "projected",
            "alignment": "attention",
        },
        **{"match_features": True, "question_pooling": "attention", "shared_pooling": False},
        **{"window": 384, "stride": 128, "span_search": "joint", "max_answer_tokens": 30},
        **{"calibration": None, "transformer": None, "rescorer": None},
    }
    assert (list(identity), list(identity["digests"])) == (
        ["format_version", "options", "digests"],
        ["train", "dev"],
    )
    assert " ".join(result) == (
        "exact_match f1 kept_epoch epochs seconds device numerics embedding_width "
        "train_questions dev_questions dev_overlap_questions"
    )
    assert list(result["epochs"][0]) == ["epoch", "loss", "exact_match", "f1"]


def test_rescorer_keys():
    stored = json.loads((BUNDLED_DIRECTORY / "config.json").read_bytes())
    assert " ".join(stored["rescorer"]) == "source revision digest threshold first_stage_weight calibration"
    assert json.loads(json.dumps(serialize_model_config(read_model_config("bundled")))) == stored


def test_every_option_but_the_device_identifies_a_run():
    assert set(TrainingConfig().get_options()) - set(STORED_OPTIONS) == {"device"}


def test_run_name(tmp_path):
    (path := tmp_path / "one.csv").write_bytes(b"question,context,answer\nWhen?,It opens at noon.,noon\n")
    assert (
        compute_identity(resolve_config(embedding="random", train=path)).run_name
        == "fast-random-seed0-f71f4cfe4c"
    )
