import json
import shutil
from pathlib import Path

import pytest
from safetensors.torch import load_file, save_file

from reader import InputError, Reader
from reader.data.loading import load_examples

FORMAT_1 = Path(__file__).with_name("format-1")


def test_format_1_directory_gives_the_answer_and_score_that_it_gave():
    reader = Reader.load(FORMAT_1, numerics="fp32")
    (answer,) = reader.answer("What opens at noon?", "The shop opens early. The old depot opens at noon.")
    assert (answer.text, answer.score) == ("The old depot", pytest.approx(0.938, abs=0.005))


def test_format_1_directory_can_be_trained_further(train, tmp_path, sample):
    assert train("--init", FORMAT_1, "--limit", 10) == 0
    example = load_examples([sample / "dev.json"])[0]
    assert Reader.load(tmp_path / "run").answer(example.question, example.context)[0].text in example.answers


def test_format_1_model_refuses_another_encoder(tmp_path):
    config = json.loads((FORMAT_1 / "config.json").read_text())
    config["settings"]["embedding"] = "distilbert/distilbert-base-uncased-distilled-squad"
    (tmp_path / "config.json").write_text(json.dumps(config))
    shutil.copy(FORMAT_1 / "model.safetensors", tmp_path)
    with pytest.raises(InputError, match=r"distilled-squad differ from those that this model was trained on"):
        Reader.load(tmp_path)


def test_format_1_checkpoint_from_bundled_resumes_without_the_bundled_model(
    train, tmp_path, monkeypatch, tiny_encoder, interrupt_at_step
):
    """A real one is 36 MB, so a new run is rewritten as format 1 was in its first epoch."""
    monkeypatch.setattr("reader.models.directory.BUNDLED_DIRECTORY", FORMAT_1)
    flags = ("--init", "bundled", "--limit", 15, "--batch-size", 1, "--negatives", 0)
    with interrupt_at_step(10):
        assert train(*flags) == 130
    directory = tmp_path / "run"
    identity = json.loads((directory / "run.json").read_text())
    settings = json.loads((FORMAT_1 / "config.json").read_text())["settings"]
    settings = {name: identity["options"][name] for name in settings} | {"layer": 4, "keep": "last"}
    tensors = {
        name: tensor.clone() for name, tensor in load_file(directory / "checkpoint.safetensors").items()
    }
    shutil.rmtree(directory)
    directory.mkdir()
    (directory / "run.json").write_text(json.dumps({"settings": settings, "contents": identity["digests"]}))
    progress = {"step": 10, "loss_sum": 9.0, "seconds": 1.0, "epochs": []}
    save_file(tensors, directory / "checkpoint.safetensors", {"progress": json.dumps(progress)})

    assert train("--embedding", tiny_encoder, "--hidden", 8, "--limit", 5, out="new-bundled") == 0
    monkeypatch.setattr("reader.models.directory.BUNDLED_DIRECTORY", tmp_path / "new-bundled")
    assert train(*flags) == 0
    assert json.loads((directory / "result.json").read_text())["f1"] > 70
    assert Reader.load(directory).model.config.calibration == Reader.load(FORMAT_1).model.config.calibration
