"""`reader train`: learning, resuming, and the identity of a run."""

import gzip
import json
import shutil
import signal
import subprocess
import sys
import time

import pytest
import torch
from safetensors.torch import load_file

from reader import Reader
from reader.commands import main
from reader.training import run as run_module
from reader.training.identity import compute_identity
from reader.training.presets import resolve_config

RANDOM = ("--embedding", "random", "--hidden", "16")


def read_result(directory):
    return json.loads((directory / "result.json").read_text())


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir() if path.name != ".lock"}


def assert_identical(*directories):
    torch.testing.assert_close(
        *(load_file(path / "model.safetensors") for path in directories), atol=0, rtol=0
    )
    assert len({(path / "metrics.csv").read_text() for path in directories}) == 1


@pytest.mark.parametrize(
    "flags",
    [
        "--embedding random --hidden 64",
        "--glove {glove} --tokenizer wordpiece --recipe paper --learning-rate 0.005",
        "--embedding glove+{encoder} --glove {glove} --layer 0 1 --depth 2 --hidden 64",
        "--embedding {encoder} --architecture transformer --learning-rate 0.005 --numerics fp32",
    ],
)
def test_run_learns_and_its_directory_alone_repeats_its_scores(
    train, tmp_path, tiny_encoder, sample, capsys, flags
):
    (glove := tmp_path / "glove.txt").write_text("the 1 0 1 0 1 1 0 1\nof 0 1 0 1 0 0 1 1\n")
    assert (
        train(*flags.format(encoder=tiny_encoder, glove=glove).split(), "--epochs", 6, "--batch-size", 10)
        == 0
    )
    epochs = read_result(tmp_path / "run")["epochs"]
    assert epochs[-1]["loss"] < 0.75 * epochs[0]["loss"]
    glove.unlink()
    moved = shutil.move(tmp_path / "run", tmp_path / "moved")
    capsys.readouterr()
    scoring = ["--data", str(sample / "dev.json"), "--numerics", read_result(moved)["numerics"]]
    assert main(["evaluate", "--model", str(moved), *scoring, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["f1"] == pytest.approx(max(epoch["f1"] for epoch in epochs))


def test_seed_repeats_and_another_differs(train, tmp_path):
    for out, seed in ("a", 1), ("b", 1), ("c", 2):
        train(*RANDOM, "--seed", seed, out=out)
    assert_identical(tmp_path / "a", tmp_path / "b")
    assert read_result(tmp_path / "a")["epochs"] != read_result(tmp_path / "c")["epochs"]


@pytest.mark.parametrize(
    ("flags", "step", "message"),
    [
        ("--hidden 16", 0, "Training on"),
        ("--hidden 16", 12, "Resuming at epoch 1, step 10"),
        ("--hidden 16", 14, "Resuming at epoch 2, step 0"),
        ("--hidden 16", 25, "Resuming at epoch 2, step 10"),
        ("--architecture transformer", 19, "Resuming at epoch 2, step 0"),
    ],
)
def test_interrupted_run_ends_like_an_uninterrupted_one(
    train, tmp_path, tiny_encoder, interrupt_at_step, capsys, flags, step, message
):
    flags = (*flags.split(), "--embedding", tiny_encoder, "--epochs", 2, "--batch-size", 4, "--keep", "last")
    train(*flags, out="uninterrupted")
    with interrupt_at_step(step):
        assert train(*flags) == 130
    capsys.readouterr()
    assert train(*flags) == 0
    assert message in capsys.readouterr().err
    assert_identical(tmp_path / "run", tmp_path / "uninterrupted")


def test_killed_process_resumes(train, tmp_path, sample):
    flags = [*RANDOM, "--epochs", "8", "--batch-size", "16", "--keep", "last"]
    data = ["--train", sample / "dev.json", "--dev", sample / "dev.json"]
    process = subprocess.Popen(
        [sys.executable, "-m", "reader", "train", *flags, *data, "--out", tmp_path / "run"]
    )
    while process.poll() is None and not (tmp_path / "run" / "checkpoint.safetensors").exists():
        time.sleep(0.005)
    process.kill()
    assert process.wait() == -signal.SIGKILL
    assert train(*flags) == train(*flags, out="uninterrupted") == 0
    assert_identical(tmp_path / "run", tmp_path / "uninterrupted")


def test_damaged_checkpoint_is_refused_by_name(train, tmp_path, interrupt_at_step, zero_bytes, capsys):
    with interrupt_at_step(10):
        train(*RANDOM, "--batch-size", 4)
    zero_bytes(path := tmp_path / "run" / "checkpoint.safetensors")
    assert train(*RANDOM, "--batch-size", 4) == 2
    assert f"{path} is damaged" in capsys.readouterr().err
    path.unlink()
    assert train(*RANDOM, "--batch-size", 4) == 0


def test_run_without_its_weights_is_trained_again(train, tmp_path):
    train(*RANDOM)
    expected = shutil.copytree(tmp_path / "run", tmp_path / "expected")
    (tmp_path / "run" / "model.safetensors").unlink()
    assert train(*RANDOM) == 0
    assert_identical(tmp_path / "run", expected)


def test_early_stopping_keeps_the_best_epoch(train, tmp_path):
    train(*RANDOM, "--epochs", 9, "--patience", 2, "--learning-rate", 0)
    result = read_result(tmp_path / "run")
    assert (len(result["epochs"]), result["kept_epoch"]) == (3, 1)


def test_directory_with_another_run_or_edited_data_is_refused_untouched(train, tmp_path, sample, capsys):
    data = shutil.copy(sample / "dev.json", tmp_path / "data.json")
    train(*RANDOM, "--train", data)
    before = read_files(tmp_path / "run")
    (packed := tmp_path / "same.json.gz").write_bytes(gzip.compress(data.read_bytes()))
    assert train(*RANDOM, "--train", packed) == 0
    assert train(*RANDOM, "--train", data, "--seed", 1) == 2
    assert "different run (--seed was 0); choose another --out" in capsys.readouterr().err
    data.write_text(data.read_text().replace("What", "Which"))
    assert train(*RANDOM, "--train", data) == 2
    assert "the content of --train differs" in capsys.readouterr().err
    assert train(*RANDOM, out=".") == 2
    assert read_files(tmp_path / "run") == before


def test_data_edited_between_its_digest_and_its_loading_is_refused(
    train, tmp_path, sample, monkeypatch, capsys
):
    data, load_splits = shutil.copy(sample / "dev.json", tmp_path / "data.json"), run_module.load_splits

    def edit_and_load(*arguments):
        data.write_text(data.read_text().replace("What", "Which"))
        return load_splits(*arguments)

    monkeypatch.setattr(run_module, "load_splits", edit_and_load)
    assert train(*RANDOM, "--train", data) == 2
    assert "changed while it was read" in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_automatic_directories_follow_the_options_and_not_the_paths(sample, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(sample / "dev.json", "copy.json")
    for data, dropout in (sample / "dev.json", "0.1"), ("copy.json", "0.1"), ("copy.json", "0.2"):
        assert main(["train", *RANDOM, "--train", str(data), "--epochs", "1", "--dropout", dropout]) == 0
    assert len(list(tmp_path.glob("runs/*/result.json"))) == 2


def test_retrained_teacher_makes_another_run(tmp_path, tiny_encoder, sample):
    from transformers import AutoModelForQuestionAnswering

    names = set()
    for seed in 0, 1:
        torch.manual_seed(seed)
        AutoModelForQuestionAnswering.from_pretrained(tiny_encoder).save_pretrained(tmp_path)
        names.add(compute_identity(resolve_config(teacher=tmp_path, train=sample / "dev.json")).run_name)
    assert len(names) == 2


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--window 100 --stride 100", "--stride 100 leaves no new text in a --window of 100"),
        ("--window 600", "--window 600 exceeds the 512 tokens"),
        ("--tokenizer words", "drop --tokenizer words"),
        ("--embedding glove --glove missing.txt", "missing.txt is not a file"),
        ("--embedding distilbert --glove README.md", "--glove needs --embedding glove"),
        ("--epochs 0", "--epochs is 0"),
        ("--epochs many", "invalid int value"),
        ("--syn-prob 2", "--syn-prob"),
        ("--architecture transformer --hidden 64", "--hidden needs the BiLSTM"),
        ("--architecture transformer --dropout 0.3", "--dropout needs the BiLSTM"),
        ("--recipe paper --match-features", "--match-features needs the fast recipe"),
        ("--freeze-embeddings", "an encoder is always frozen"),
        ("--embedding random --layer 2", "--layer needs a frozen encoder"),
        ("--init bundled --layer 1", "drop --layer"),
        ("--embedding reader/bundled", "use --init"),
        ("--embedding ./no/where", "found no config.json"),
        ("--embedding random+", "empty part"),
        ("--plugin absent_module", "--plugin absent_module cannot be imported"),
        ("--device gpu", "--device is 'gpu'"),
    ],
)
def test_bad_flags_get_one_line_before_any_work(train, tmp_path, capsys, flags, message):
    assert train(*flags.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize("flags", ["--hidden 16", "--architecture transformer"])
def test_init_starts_from_the_weights_of_a_run(train, tmp_path, tiny_encoder, flags):
    train("--embedding", tiny_encoder, *flags.split(), out="first")
    assert train("--init", tmp_path / "first", "--learning-rate", 0, "--seed", 5, "--keep", "last") == 0
    torch.testing.assert_close(
        *(load_file(tmp_path / name / "model.safetensors") for name in ("run", "first"))
    )
    assert Reader.load(tmp_path / "run").answer("When?", "noon")[0].text == "noon"
