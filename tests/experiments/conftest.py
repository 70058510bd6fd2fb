import contextlib
import csv
import io
import shutil
from pathlib import Path

import pytest

from reader.commands import main
from reader.experiments.jobs import JobRunner

STORED = Path(__file__).parents[1] / "stored"
PLAN = """
seeds = [0]
defaults = "--embedding glove --glove vectors.txt --train train.json --dev dev.json --hidden 8 --epochs 2"
rows = [{ label = "control", paper = [10, 20] }, { label = "treated", flags = "--dropout 0.3", against = 1 }]
"""


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch, sample):
    """Holds mine.toml and its inputs."""
    (directory := tmp_path / "work").mkdir()
    monkeypatch.chdir(directory)
    monkeypatch.setenv("READER_COMMIT", "abc1234")
    for name in ("train.json", "dev.json"):
        shutil.copy(sample / name, name)
    for name in ("vectors.txt", "data.json.gz"):
        shutil.copy(STORED / "format-1-runs" / name, name)
    Path("mine.toml").write_text(PLAN)
    return directory


@pytest.fixture
def jobs(monkeypatch):
    """Runs each job's real command in this process, which has imported torch, and lists the jobs."""
    executed = []

    def execute_command(_, job):
        executed.append(job)
        with contextlib.redirect_stdout(io.StringIO()) as output, contextlib.redirect_stderr(output):
            exit_status = main(job.arguments)
        return exit_status, output.getvalue().splitlines()

    monkeypatch.setattr(JobRunner, "_execute_command", execute_command)
    return executed


@pytest.fixture
def run_table():
    return lambda flags, plan="mine.toml": main(["table", plan, "--out", "out", *flags.split()])


@pytest.fixture
def read_csv():
    def read_lines(name="results", directory="out"):
        with Path(directory, f"{name}.csv").open(newline="", encoding="utf-8") as file:
            return list(csv.DictReader(file))

    return read_lines


@pytest.fixture
def read_script_plan():
    def read_plan_text(name):
        script = (Path(__file__).parents[2] / "scripts" / f"{name}.sh").read_text()
        return script.partition("<<'PLAN'\n")[2].removesuffix("PLAN\n")

    return read_plan_text
