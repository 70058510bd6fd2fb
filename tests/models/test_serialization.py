import json
import os
import pickle
import shutil

import pytest
import torch
from safetensors.torch import load_file, save_file

from embeddings.hub import DISTILBERT
from embeddings.numerics import select_numerics
from reader import InputError, Reader
from reader.models.factory import create_model
from reader.models.serialization import save_model
from reader.training.presets import resolve_config


def save_untrained_model(directory, **options):
    save_model(
        create_model(resolve_config(**options).model, select_numerics(), texts=["the depot"]), directory
    )
    return directory


def edit_config(directory, edit):
    config = json.loads((directory / "config.json").read_text())
    edit(config)
    (directory / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize("architecture", ["bilstm", "transformer"])
def test_loaded_model_saves_the_same_weights(tmp_path, tiny_encoder, architecture):
    first = save_untrained_model(tmp_path / "first", embedding=tiny_encoder, architecture=architecture)
    save_model(Reader.load(first).model, tmp_path / "second")
    weights = [load_file(tmp_path / name / "model.safetensors") for name in ("first", "second")]
    torch.testing.assert_close(*weights, atol=0, rtol=0)
    assert Reader.load(tmp_path / "second").answer("What?", "depot")[0].text == "depot"


@pytest.mark.parametrize("damage", ["zeroed", "digest removed"])
def test_damaged_weights_are_refused_by_name(tmp_path, zero_bytes, damage):
    path = save_untrained_model(tmp_path, embedding="random", hidden=8) / "model.safetensors"
    if damage == "zeroed":
        zero_bytes(path)
    else:
        save_file({name: tensor.clone() for name, tensor in load_file(path).items()}, path)
    with pytest.raises(InputError, match=f"{path} is damaged"):
        Reader.load(tmp_path)


def test_changed_encoder_is_refused_by_name(tmp_path, tiny_encoder):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    directory = save_untrained_model(tmp_path / "model", embedding=encoder, hidden=8)
    weights = {name: tensor * 1.01 for name, tensor in load_file(encoder / "model.safetensors").items()}
    save_file(weights, encoder / "model.safetensors")
    with pytest.raises(InputError, match=f"encoder {encoder} differ"):
        Reader.load(directory)


def test_recorded_revision_is_preferred_and_equal_weights_replace_it(tmp_path, tiny_encoder, monkeypatch):
    repository = tmp_path / "hub" / f"models--{DISTILBERT.replace('/', '--')}"
    recorded, latest = (
        shutil.copytree(tiny_encoder, repository / "snapshots" / (digit * 40)) for digit in "12"
    )
    (latest / "model.safetensors").write_bytes(b"other weights")
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(recorded.name)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    directory = save_untrained_model(tmp_path / "model", hidden=8)
    expected = Reader.load(directory).answer("When?", "It opens at noon.")
    (repository / "refs" / "main").write_text(latest.name)
    assert Reader.load(directory).answer("When?", "It opens at noon.") == expected
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    (recorded / "model.safetensors").replace(latest / "model.safetensors")
    assert Reader.load(directory).answer("When?", "It opens at noon.") == expected


class MaliciousPickle:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (self.path,)


def test_untrusted_directory_runs_no_code(tmp_path, tiny_encoder):
    directory = save_untrained_model(tmp_path / "model", embedding=tiny_encoder, architecture="transformer")
    marker = tmp_path / "marker"
    auto_map = {"AutoModelForQuestionAnswering": "payload.Model"}
    edit_config(directory, lambda config: config["transformer"].update(auto_map=auto_map))
    (directory / "payload.py").write_text(f"import os; os.mkdir({str(marker)!r})")
    Reader.load(directory)
    (directory / "model.safetensors").write_bytes(pickle.dumps(MaliciousPickle(str(marker))))
    with pytest.raises(InputError, match="damaged"):
        Reader.load(directory)
    assert not marker.exists()


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda config: config.update(format_version=4), "upgrade"),
        (lambda config: config.pop("hidden"), "damaged"),
    ],
)
def test_config_is_never_completed_with_defaults(tmp_path, edit, message):
    edit_config(save_untrained_model(tmp_path, embedding="random", hidden=8), edit)
    with pytest.raises(InputError, match=message):
        Reader.load(tmp_path)
