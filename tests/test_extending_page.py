"""The examples of docs/extending.md, run as they are printed."""

import csv
import re
import shlex
import shutil
from pathlib import Path

import pytest

from reader.commands import main

PAGE = Path(__file__).parent.parent / "docs" / "extending.md"
PLUGIN, PLAN, COMMAND, SCRIPT = re.findall(r"```\w+\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)


@pytest.fixture(autouse=True)
def copy_sample(tmp_path, monkeypatch, sample):
    shutil.copytree(sample, tmp_path / "data")
    monkeypatch.chdir(tmp_path)


def test_table_compares_the_plugins():
    assert (PLUGIN + PLAN + COMMAND).count("\n") < 40
    Path("my_plugin.py").write_text(PLUGIN)
    Path("plan.toml").write_text(PLAN)
    assert main(shlex.split(COMMAND)[1:]) == 0
    with Path("runs/mine/mine.csv").open(newline="", encoding="utf-8") as file:
        rows = [(row["status"], row["embedding"], row["train_questions"]) for row in csv.DictReader(file)]
    assert rows == [("done", "hashed", "200"), ("done", "hashed", "400")]


def test_python_example_trains_evaluates_and_shows_attention(capsys):
    exec(SCRIPT, variables := {})
    assert float(capsys.readouterr().out.split()[1]) == variables["result"].metrics["f1"]
    assert variables["passage_tokens"] == ["It", "opens", "at", "noon", "."]
    assert variables["question_tokens"] == ["[CLS]", "When", "?", "[SEP]"]
