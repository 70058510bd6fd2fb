"""The output directory that commit 11dfded wrote, and the formats that later releases must read."""

import json
import shutil
from pathlib import Path

import pytest

STORED = Path(__file__).parents[1] / "stored" / "format-1-table"
HEADER = (
    "table,row,label,seed,status,exact_match,f1,final_exact_match,final_f1,best_on_dev_exact_match,"
    "best_on_dev_f1,reworded_exact_match,reworded_f1,before rewording_exact_match,before rewording_f1,"
    "exact_match_low,exact_match_high,f1_low,f1_high,kept_epoch,train_questions,dev_questions,embedding_width,"
    "seconds,device,commit,paper_exact_match,paper_f1,notes,folder,syn_prob,synonyms,backtranslate,translator,"
    "pivots,hops,translate_questions,embedding,tokenizer,glove,layer,vocabulary,recipe,architecture,depth,hidden,"
    "init,reinit_layers,train,dev,blank_is_impossible,limit,window,stride,negatives,teacher,epochs,batch_size,"
    "learning_rate,schedule,weight_decay,beta2,clip,dropout,patience,keep,numerics,alignment,question_pooling,"
    "match_features,max_answer_tokens,freeze_embeddings,transform,columns,variant_sampling,dev_overlap_questions"
    ",rescorer,rescore"
)


@pytest.fixture(autouse=True)
def copy_stored_table(working_directory):
    shutil.copytree(STORED, working_directory, dirs_exist_ok=True)
    shutil.copytree("out/runs/paper-glove-seed0-1332a0719f", "ready")


@pytest.mark.parametrize(
    ("name", "flags"),
    [("trained", "--reworded data.json.gz"), ("ready", "--name ready --init ready --rows 1")],
)
def test_format_1_table_is_finished_and_tabulates_the_same(run_table, read_csv, jobs, name, flags):
    expected = [line for line in read_csv(name) if line["status"] == "done"]
    for _ in ("from the runs", "from their records"):
        assert run_table(flags, "plan.toml") == 0
        assert not jobs
        for line, stored_line in zip(read_csv(name), expected, strict=False):
            assert {key: line[key] for key in stored_line if key != "notes"} | {
                "notes": stored_line["notes"]
            } == stored_line
        shutil.rmtree("out/runs", ignore_errors=True)
        shutil.rmtree("out/predictions", ignore_errors=True)


def test_finished_row_without_a_record_is_not_blanked(run_table, capsys):
    expected = Path("out/trained.csv").read_bytes()
    assert run_table("--no-train --epochs 9", "plan.toml") == 2
    assert "would be lost" in capsys.readouterr().err
    assert Path("out/trained.csv").read_bytes() == expected


def test_csv_columns_and_record_keys_are_stable(run_table):
    assert run_table("--no-train --reworded data.json.gz", "plan.toml") == 0
    assert Path("out/trained.csv").read_text().splitlines()[0] == HEADER
    expected_csv, path = (
        Path("out/trained.csv").read_bytes(),
        Path("out/scores/paper-glove-seed0-fe1a3a689a.json"),
    )
    stored = STORED.with_name("format-2-record.json")
    record, expected = (json.loads(file.read_bytes()) for file in (path, stored))
    assert list(record) == list(expected)
    expected["first_stage"]["format_version"] = 3  # It is computed, not read from its run.json.
    for key in ("identity", "first_stage"):
        expected[key]["options"] |= {"rescorer": None, "rescore": False}
    assert all(record[key] == expected[key] for key in ("identity", "first_stage", "result"))
    # Compressed bytes depend on the library's version, so the scores are compared after reading.
    shutil.copy(stored, path)
    shutil.rmtree("out/runs")
    assert run_table("--no-train --reworded data.json.gz", "plan.toml") == 0
    assert Path("out/trained.csv").read_bytes() == expected_csv


def test_damaged_record_is_rewritten_and_a_newer_one_is_refused(run_table, read_csv, capsys):
    path = Path("out/scores/paper-glove-seed0-fe1a3a689a.json")
    path.parent.mkdir()
    path.write_text("<<<<<<< HEAD")
    assert run_table("--no-train", "plan.toml") == 0
    assert "is damaged" in capsys.readouterr().err
    assert [line["status"] for line in read_csv("trained")] == ["done", "done"]
    path.write_text('{"format_version": 3}')
    assert run_table("--no-train", "plan.toml") == 2
    assert "upgrade" in capsys.readouterr().err


def test_ready_bundled_model_is_scored_without_its_rescorer(run_table, read_csv, jobs):
    assert run_table("--name bundled --init bundled --rows 1 --seeds 0", "plan.toml") == 0
    (job,) = jobs
    assert "--no-rescore" in job.arguments
    assert "earlier release" not in read_csv("bundled")[0]["notes"]
    (path,) = Path("out/scores").glob("as-it-is-fast-*.json")
    record = json.loads(path.read_bytes())
    record["identity"] |= {"format_version": 2, "digests": record["identity"]["digests"] | {"init": ["0"]}}
    record["identity"]["options"] |= {"embedding": "other", "layer": [9], "hidden": 8}
    path.write_text(json.dumps(record))
    shutil.rmtree("out/runs")
    assert run_table("--name bundled --init bundled --rows 1 --seeds 0", "plan.toml") == 0
    assert len(jobs) == 1
    assert "bundled of an earlier release" in read_csv("bundled")[0]["notes"]
