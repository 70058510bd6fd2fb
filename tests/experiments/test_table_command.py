"""No result is lost or misattributed. The real trainer runs in this process, on a few questions."""

import json
import re
import shutil
import threading
from pathlib import Path

import pytest
from filelock import FileLock

from reader.commands import main
from reader.data.loading import load_examples
from reader.experiments.jobs import RETRY_SECONDS, JobRunner, compute_data_digests
from reader.experiments.results import EARLIER_RESULT_NOTE
from reader.training.run_directory import LOCK_FILE

pytestmark = pytest.mark.usefixtures("jobs")
SMALL_RUN = "--limit 10 --epochs 1"
TABLE_FILES = ("mine.csv", "mine.md", "mine.tex", "results.csv")


def read_outputs(directory="out"):
    return [Path(directory, name).read_text(encoding="utf-8") for name in TABLE_FILES]


def list_scores(lines):
    return [(line["label"], line["seed"], line["status"], line["f1"], line["folder"]) for line in lines]


def append_newline(name):
    Path(name).write_bytes(Path(name).read_bytes() + b"\n")


def test_records_alone_reproduce_and_extend_the_table(run_table, read_csv, jobs, tmp_path, capsys):
    flags = f"{SMALL_RUN} --glove {Path('vectors.txt').resolve()} --reworded dev.json"
    assert run_table(f"{flags} --rows 1") == 0
    assert [line["status"] for line in read_csv()] == ["done", "not run"]
    progress = re.findall(r"Run (\d of \d): (\w+) row 1.*?(finish in about|$)", capsys.readouterr().err, re.M)
    assert progress == [("1 of 2", "train", ""), ("2 of 2", "evaluate", "finish in about")]
    expected = read_outputs()
    (record_path,) = Path("out/scores").iterdir()
    assert str(tmp_path) not in "".join([*expected, record_path.read_text()])
    assert "reduced: --epochs 1 in place of 2" in expected[1]
    assert "300d" not in expected[1]

    Path("out").rename("old")
    shutil.copytree("old/scores", "out/scores")
    assert run_table(f"{flags} --no-train") == 0
    assert read_outputs() == expected
    assert {path.name for path in Path("out").iterdir()} == {*TABLE_FILES, "mine.png", "scores", "logs"}

    record_path.rename("out/scores/renamed.json")
    assert run_table(f"{flags} --extra-sets data.json.gz") == 0
    assert [job.arguments[0] for job in jobs[2:]] == ["train", "evaluate", "evaluate"]
    control, treated = read_csv()
    assert (control["status"], control["data.json.gz_f1"], treated["status"]) == ("done", "", "done")
    assert "its model is absent" in control["notes"]


def test_finished_rows_survive_other_flags_paths_and_missing_inputs(run_table, read_csv, jobs, monkeypatch):
    assert run_table(f"{SMALL_RUN} --seeds 0 3 --extra-sets data.json.gz --rows 1") == 0
    expected, outputs = read_csv()[:2], read_outputs()
    jobs.clear()

    Path("out").rename("moved")
    Path("other").mkdir()
    with monkeypatch.context() as patch:
        patch.chdir("other")
        paths = "--train ../train.json --dev ../dev.json --glove ../vectors.txt --out ../moved"
        assert run_table(f"{SMALL_RUN} {paths} --rows 1", "../mine.toml") == 0
    Path("moved").rename("out")
    assert not jobs and EARLIER_RESULT_NOTE not in "".join(read_outputs())

    for flags in ("", f"{SMALL_RUN} --glove absent.txt"):
        assert run_table(f"--no-train {flags}") == 0
        for name in ("mine", "results"):
            assert list_scores(read_csv(name)[:2]) == list_scores(expected)
            assert [(line["limit"], line["data.json.gz_f1"]) for line in read_csv(name)[:2]] == [
                ("10", line["data.json.gz_f1"]) for line in expected
            ]
        assert re.search(r"\| 1 \| control \| 2 \|.*", outputs[1])[0] in read_outputs()[1]
        assert read_outputs()[1].count(EARLIER_RESULT_NOTE) == 1

    assert run_table(f"{SMALL_RUN} --no-train --seeds 0 3") == 0
    assert read_outputs() == outputs
    assert run_table("--limit 5 --epochs 1 --rows 1") == 0
    assert [(line["limit"], line["status"]) for line in read_csv()] == [("5", "done"), ("5", "not run")]


def test_reworded_scores_survive_no_train_without_their_flag(run_table, read_csv):
    Path("mine.toml").write_text("reworded_questions = 5\n" + Path("mine.toml").read_text())
    assert run_table(f"{SMALL_RUN} --rows 1 --reworded data.json.gz") == 0
    expected = read_csv()[0]["reworded_f1"]
    assert run_table(f"{SMALL_RUN} --no-train") == 0
    assert read_csv()[0]["reworded_f1"] == expected
    assert f"reworded: {EARLIER_RESULT_NOTE}" in read_csv()[0]["notes"]

    assert run_table(f"{SMALL_RUN} --rows 2 --reworded dev.json") == 0
    control, treated = read_csv()
    assert (control["reworded_f1"], treated["reworded_f1"]) == ("", treated["f1"])


def test_retrained_run_does_not_reuse_the_deleted_models_predictions(run_table, jobs):
    for _ in range(2):
        assert run_table(f"{SMALL_RUN} --rows 1 --extra-sets data.json.gz") == 0
        shutil.rmtree("out/runs")
        shutil.rmtree("out/scores")
    assert [job.arguments[0] for job in jobs] == ["train", "evaluate"] * 2


def test_finished_run_that_leaves_the_table_is_reported(run_table, read_csv, capsys):
    assert run_table(f"{SMALL_RUN} --rows 1") == 0
    directory = read_csv()[0]["folder"]
    Path("mine.toml").write_text(Path("mine.toml").read_text().replace("control", "baseline"))
    assert run_table(f"{SMALL_RUN} --no-train") == 0
    assert "no longer in the table" not in capsys.readouterr().err
    Path("mine.toml").write_text(Path("mine.toml").read_text().replace("baseline", "control"))
    assert run_table("--no-train") == 0
    assert f"'baseline', seed 0 ({directory}) is no longer in the table" in capsys.readouterr().err


def test_table_waits_for_a_trainer_that_holds_the_run_directory(run_table, read_csv, jobs, monkeypatch):
    assert run_table(f"{SMALL_RUN} --no-train") == 0
    (directory := Path("out", read_csv()[0]["folder"])).mkdir(parents=True)
    trainer_lock, wait = FileLock(directory / LOCK_FILE, thread_local=False), threading.Event.wait

    def release_during_retry_delay(event, timeout=None):
        if timeout == RETRY_SECONDS:
            trainer_lock.release()
            return False
        return wait(event, timeout)

    monkeypatch.setattr(threading.Event, "wait", release_during_retry_delay)
    with trainer_lock:
        assert run_table(f"{SMALL_RUN} --rows 1") == 0
    assert len(jobs) == 1 and read_csv()[0]["status"] == "done"


def test_results_csv_keeps_every_table_and_is_not_read_as_data(run_table, read_csv, jobs):
    assert run_table(f"{SMALL_RUN} --rows 1 --name second --extra-sets data.json.gz") == 0
    assert run_table(f"{SMALL_RUN} --rows 1 --name first") == 0
    assert len(jobs) == 2
    assert [line["table"] for line in read_csv()] == ["first", "first", "second", "second"]
    assert read_csv()[2:] == read_csv("second")
    shutil.copy("dev.json", "out/scores")
    assert len(load_examples(["out"])) == len(load_examples(["dev.json"]))


def test_data_edited_between_rows_is_stored_under_its_own_digest(run_table, read_csv, monkeypatch):
    execute_command, trained = JobRunner._execute_command, {}

    def edit_after_first_job(runner, job):
        trained[job.log_path.stem] = compute_data_digests(["train.json"])
        result = execute_command(runner, job)
        if len(trained) == 1:
            append_newline("train.json")
        return result

    monkeypatch.setattr(JobRunner, "_execute_command", edit_after_first_job)
    assert run_table(SMALL_RUN) == 0
    assert len(trained) == 3
    for line in read_csv():
        name = Path(line["folder"]).name
        record = json.loads(Path(f"out/scores/{name}.json").read_text())
        assert record["identity"]["digests"]["train"] == trained[name] == compute_data_digests(["train.json"])


def test_data_edited_as_a_trainer_starts_gets_no_record_of_the_old_data(run_table, monkeypatch):
    execute_command, original = JobRunner._execute_command, Path("train.json").read_bytes()

    def edit_during_job(runner, job):
        append_newline("train.json")
        result = execute_command(runner, job)
        Path("train.json").write_bytes(original)
        return result

    monkeypatch.setattr(JobRunner, "_execute_command", edit_during_job)
    assert run_table(f"{SMALL_RUN} --rows 1") == 1
    assert not Path("out/scores").exists()


def test_data_edited_as_a_run_is_scored_gets_no_record(run_table, monkeypatch):
    def edit_and_load_examples(sources, **options):
        append_newline("dev.json")
        return load_examples(sources, **options)

    Path("dev.json").write_text(Path("dev.json").read_text() + " ")  # Not in the cache of loaded data.
    monkeypatch.setattr("reader.experiments.stages.load_examples", edit_and_load_examples)
    run_table(f"{SMALL_RUN} --rows 1")
    assert any(Path("out").glob("runs/*/result.json")) and not Path("out/scores").exists()


def test_overlap_and_a_papers_glove_are_labelled(run_table, read_csv):
    Path("mine.toml").write_text("published_glove_dim = 300\n" + Path("mine.toml").read_text())
    assert run_table("--epochs 1 --rows 1 --train data.json.gz --dev data.json.gz") == 0
    line = read_csv()[0]
    assert json.loads(Path("out", line["folder"], "result.json").read_text())["dev_overlap_questions"] == 15
    for text in (line["notes"], *read_outputs()):
        assert "overlap: 15 of 15 dev questions" in text and "GloVe 4d in place of 300d" in text

    Path("ready.toml").write_text('first_stage = ""\nrows = [{ label = "ready", second_stage = false }]')
    assert run_table(f"--seeds 0 --init out/{line['folder']} --dev data.json.gz", "ready.toml") == 0
    assert "overlap: 15 of 15 dev questions" in read_csv("ready")[0]["notes"]


def test_held_out_dev_set_gets_the_trainers_score(run_table, read_csv):
    Path("mine.toml").write_text(Path("mine.toml").read_text().replace("--dev dev.json", ""))
    assert run_table(f"{SMALL_RUN} --rows 1") == 0
    line = read_csv()[0]
    result = json.loads(Path("out", line["folder"], "result.json").read_text())
    assert float(line["f1"]) == pytest.approx(result["f1"], abs=1e-3)


def test_robustqa_continues_from_a_trained_or_a_ready_first_stage(run_table, read_csv, read_script_plan):
    Path("robustqa.toml").write_text(read_script_plan("robustqa"))
    Path("t5").mkdir()  # Its configuration is enough to determine its unsupported pivots.
    Path("t5/config.json").write_text('{"model_type": "t5"}')
    common = f"{SMALL_RUN} --train train.json --dev dev.json"
    flags = f"{common} --glove vectors.txt --hidden 8 --in-domain train.json --rows 1 2 7 8 --translator t5"
    assert run_table(flags, "robustqa.toml") == 0
    lines = read_csv()
    assert [line["status"] for line in lines] == ["done"] * 2 + ["not run"] * 7
    assert (lines[1]["init"], lines[1]["keep"]) == (Path(lines[0]["folder"]).name, "last")
    assert "--train train.json in place of robustqa-in-train in the first stage" in lines[1]["notes"]
    assert "cannot translate through" in lines[6]["notes"]
    assert "only the transformer" in lines[7]["notes"]

    shutil.copytree("out/scores", "copy/scores")
    assert run_table(f"{flags} --out copy", "robustqa.toml") == 0
    assert read_csv(directory="copy")[:2] == lines[:2] and not Path("copy/runs").exists()

    ready_flags = f"{common} --init out/{lines[0]['folder']} --rows 1 9 --name ready --seeds 0 1"
    assert run_table(ready_flags, "robustqa.toml") == 0
    ready = read_csv("ready")
    assert ready[0]["f1"] == ready[1]["f1"] == lines[0]["f1"]
    assert "| First stage only | 1 |" in Path("out/ready.md").read_text(encoding="utf-8")
    assert "ready model" in ready[0]["notes"]
    assert ready[-1]["notes"] == "a ready first stage cannot be trained for longer"


@pytest.mark.parametrize("name", ["mydata.csv", "results.csv", "mydata.md", "mydata.tex", "mydata.png"])
def test_file_that_no_table_wrote_is_not_overwritten(name, capsys):
    content = "question,context,answer\nWhen?,At noon.,noon\n"
    Path(name).write_text(content)
    files = set(Path().iterdir())
    train = name if name.endswith(".csv") else "train.json"
    assert main(["table", "mine.toml", "--train", train, "--out", ".", "--name", "mydata"]) == 2
    assert f"{name} was not written by a table" in capsys.readouterr().err
    assert Path(name).read_text() == content and set(Path().iterdir()) == files


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--epochs 0", "--epochs is 0"),
        ("--train absent.json", "absent.json"),
        ("--rows 4", "no row 4"),
        ("--jobs 0", "--jobs is 0"),
        ("--name ../up", "cannot be named"),
        ("--seed 1 --seeds 2", "keep one"),
        ("--in-domain train.json", "no first stage"),
        ("--plugin absent.py", "absent.py"),
        ("--extra-sets dev.json ./dev.json", "already in use"),
    ],
)
def test_invalid_flag_gets_one_line_and_writes_nothing(run_table, capsys, flags, cause):
    assert run_table(flags) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
    assert not Path("out").exists()


def test_flag_that_no_row_uses_is_reported(run_table, capsys):
    assert run_table("--no-train --layer 3") == 0
    assert "--layer cannot affect any row" in capsys.readouterr().err
