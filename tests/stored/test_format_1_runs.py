"""Runs that commit 11dfded stored are found, resumed and loaded."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from embeddings.digests import compute_file_digest
from reader import Reader
from reader.commands import main
from reader.data.loading import load_examples
from reader.training.identity import compute_identity, parse_identity
from reader.training.presets import resolve_config

FINISHED_RUN = "runs/paper-glove-seed0-4942208557"
COMMAND = (
    "train --train data.json.gz --dev data.json.gz --numerics fp32 --batch-size 5 --negatives 0 "
    "--recipe paper --embedding glove --glove vectors.txt --hidden 8 --epochs 6 --learning-rate 0.03 "
    "--keep last"
)


@pytest.fixture(autouse=True)
def copy_stored_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(Path(__file__).with_name("format-1-runs"), tmp_path / "stored"))


@pytest.mark.parametrize("directory", [FINISHED_RUN, "transformer"])
def test_model_returns_the_recorded_spans_and_scores(directory):
    reader = Reader.load(directory, numerics="fp32")
    answers = [reader.answer(item.question, item.context)[0] for item in load_examples(["data.json.gz"])]
    expected = json.loads(Path("answers.json").read_text())[directory]
    assert [[answer.start, answer.end, answer.score] for answer in answers] == [
        pytest.approx(row, abs=1e-4) for row in expected
    ]


def test_same_command_finds_the_finished_run(capsys):
    assert main(COMMAND.split()) == 0
    assert capsys.readouterr().out == f"{Path(FINISHED_RUN)}: epoch 6, dev EM 6.67, F1 14.10\n"
    assert list(Path("runs").iterdir()) == [Path(FINISHED_RUN)]


def test_checkpoint_resumes_to_the_weights_of_the_uninterrupted_run(capsys):
    assert main([*COMMAND.split(), "--out", "interrupted"]) == 0
    assert "Resuming at epoch 3" in capsys.readouterr().err
    resumed, expected = (load_file(f"{name}/model.safetensors") for name in ("interrupted", FINISHED_RUN))
    torch.testing.assert_close(resumed, expected, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("stored_settings", "stored_digests", "options"),
    [
        ({"dev": []}, {"dev": []}, {"dev": None}),
        (
            {"init": "start", "keep": "last", "glove": "other.txt"},
            {},
            {"init": "start", "glove": None, "keep": None},
        ),
    ],
    ids=["no dev", "init with an unused vector file"],
)
def test_run_is_recognized(stored_settings, stored_digests, options):
    shutil.copytree(FINISHED_RUN, "start")
    stored = json.loads(Path(FINISHED_RUN, "run.json").read_text())
    settings = stored["settings"] | stored_settings
    digests = stored["contents"] | stored_digests
    if "init" in options:
        digests["init"] = [compute_file_digest(Path("start/model.safetensors"))]
    identity = compute_identity(resolve_config(**stored["settings"] | options))
    assert (
        identity.list_differences(parse_identity({"settings": settings, "contents": digests}, Path())) == []
    )


def test_zeroed_weights_are_not_a_finished_run(capsys):
    path = Path(FINISHED_RUN, "model.safetensors")
    path.write_bytes(bytes(path.stat().st_size))
    assert main(COMMAND.split()) == 2
    assert "model.safetensors is damaged" in capsys.readouterr().err
