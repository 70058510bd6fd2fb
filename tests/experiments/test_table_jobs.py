"""Tables whose trainers and evaluators are real subprocesses."""

import json
import signal
import subprocess
import sys
import time
from pathlib import Path

from filelock import FileLock

from reader.experiments.jobs import Job, JobRunner, compute_data_digests

PLUGIN = """
import torch
from reader import Embedding, register_embedding

@register_embedding("table-hashed")
class HashedEmbedding(Embedding):
    def __init__(self, tokenizer):
        super().__init__(tokenizer)
        self.embedding_dim, self.table = 8, torch.nn.Embedding(97, 8)

    def forward(self, token_ids):
        return self.table(token_ids % 97)
"""
PLUGIN_PLAN = """
seeds = [0]
plugins = ["hashed.py"]
defaults = "--train train.json --dev dev.json --hidden 8 --epochs 1 --limit 10"
rows = [
  { label = "plug-in", flags = "--embedding table-hashed" },
  { label = "same", flags = "--embedding table-hashed --syn-prob 0", against = 1 },
  { label = "broken", flags = "--glove broken.txt" },
]
"""


def start_table(flags, plan="mine.toml"):
    command = [sys.executable, "-m", "reader", "table", plan, "--out", "out", *flags.split()]
    return subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True)


def wait_until_exists(pattern, process):
    while not any(Path("out").glob(pattern)):
        assert process.poll() is None
        time.sleep(0.01)


def test_concurrent_jobs_load_the_plugin_and_report_a_failure(read_csv):
    Path("hashed.py").write_text(PLUGIN)
    Path("plugin.toml").write_text(PLUGIN_PLAN)
    Path("broken.txt").write_text("these are no vectors\n")
    process = start_table("--jobs 2 --reworded dev.json", "plugin.toml")
    messages = process.communicate()[1]
    assert process.returncode == 1
    first, same, broken = read_csv()
    assert [first["status"], same["status"], broken["status"]] == ["done", "done", "failed"], messages
    assert first["folder"] == same["folder"]
    result = json.loads(Path("out", first["folder"], "result.json").read_text())
    assert first["f1"] == first["reworded_f1"] == first["before rewording_f1"] == str(round(result["f1"], 4))
    assert (first["commit"], first["device"]) == ("abc1234", result["device"])
    assert broken["f1"] == "" and "broken.txt" in broken["notes"]
    assert "| broken |  | failed | failed |" in Path("out/plugin.md").read_text(encoding="utf-8")


def test_terminated_run_resumes_and_outlives_a_killed_table(read_csv):
    flags = "--limit 10 --epochs 20 --rows 1"
    terminated = start_table(flags)
    wait_until_exists("runs/*/checkpoint.safetensors", terminated)
    terminated.terminate()
    terminated.communicate()
    assert not any(Path("out").glob("runs/*/result.json"))

    killed = start_table(flags)
    assert any("Resuming" in line for line in killed.stderr)
    killed.send_signal(signal.SIGKILL)
    killed.communicate()
    tables = [start_table(f"{flags} --name {name}") for name in ("left", "right")]
    messages = [table.communicate()[1] for table in tables]
    assert [table.returncode for table in tables] == [0, 0], messages
    assert read_csv("left")[0]["f1"] == read_csv("right")[0]["f1"] != ""
    (log_path,) = Path("out/logs").glob("*.log")
    assert log_path.read_text(encoding="utf-8").count("Resuming") == 1


def test_job_that_loses_the_run_lock_waits_and_takes_over(monkeypatch, caplog):
    caplog.set_level("INFO", "reader")
    job = Job(("train",), (Path("result.json"),), Path("logs/run.log"), Path("run.lock"))
    runner, other_trainer, attempts = JobRunner(1), FileLock("run.lock"), []

    def execute_command(_):
        attempts.append(other_trainer.is_locked)
        if len(attempts) == 1:
            other_trainer.acquire()
            return 2, ["error: another process is training"]
        job.outputs[0].touch()
        return 0, []

    def release_while_waiting(_):
        if "Waiting" in caplog.text:
            other_trainer.release()

    monkeypatch.setattr(runner, "_execute_command", execute_command)
    monkeypatch.setattr(runner.stop_event, "wait", release_while_waiting)
    runner.run_job(job)
    assert attempts == [False, False]
    assert job.is_finished and "error" not in job.read_attempt()


def test_predictions_of_changed_data_are_discarded(monkeypatch):
    data = ["dev.json"]
    job = Job(
        (), (Path("out.json"),), Path("logs/run.log"), data=data, data_digests=compute_data_digests(data)
    )
    Path("dev.json").write_text("[]")
    monkeypatch.setattr(JobRunner, "_execute_command", lambda *_: (job.outputs[0].touch() or 0, []))
    JobRunner(1).run_job(job)
    assert not job.is_finished
    assert "dev.json changed" in job.read_attempt()["error"]
