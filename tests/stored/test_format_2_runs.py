"""Runs of format 2, which had no rescorer, are found, resumed and loaded."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from reader import Reader
from reader.commands import main
from reader.data.loading import load_examples
from reader.training.identity import compute_identity, parse_identity
from reader.training.presets import resolve_config

FINISHED_RUN = Path("runs/paper-glove-seed0-e064a34ca4")
COMMAND = (
    "train --train data.json.gz --dev data.json.gz --numerics fp32 --batch-size 5 --negatives 0 "
    "--recipe paper --embedding glove --glove vectors.txt --hidden 8 --epochs 4 --learning-rate 0.03 "
    "--keep last"
)


@pytest.fixture(autouse=True)
def copy_stored_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-2-runs"), tmp_path / "stored"))
    for name in ("data.json.gz", "vectors.txt"):
        shutil.copy(Path(__file__).with_name("format-1-runs") / name, name)


def test_same_command_finds_the_finished_run_whose_model_gives_its_predictions(capsys):
    assert main(COMMAND.split()) == 0
    assert "Training" not in capsys.readouterr().err
    assert list(Path("runs").iterdir()) == [FINISHED_RUN]
    answers = Reader.load(FINISHED_RUN, "fp32").predict(load_examples("data.json.gz"))
    expected = json.loads((FINISHED_RUN / "predictions-last.json").read_text())
    assert {key: answer.text for key, answer in answers.items()} == expected


def test_checkpoint_resumes_to_the_weights_of_the_uninterrupted_run(capsys):
    assert main([*COMMAND.split(), "--out", "interrupted"]) == 0
    assert "Resuming at epoch 3" in capsys.readouterr().err
    resumed, expected = (load_file(f"{name}/model.safetensors") for name in ("interrupted", FINISHED_RUN))
    torch.testing.assert_close(resumed, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("options", "is_same"), [({}, True), ({"rescore": False}, True), ({"rescorer": "some/model"}, False)]
)
def test_run_from_an_earlier_bundled_model_is_recognized(options, is_same):
    path = Path("from-bundled.json")
    config = resolve_config(
        train="data.json.gz", dev="data.json.gz", numerics="fp32", init="bundled", epochs=1, **options
    )
    differences = compute_identity(config).list_differences(
        parse_identity(json.loads(path.read_bytes()), path)
    )
    assert (not differences) == is_same
