import json
import subprocess
import sys

import pytest

from reader.commands import main
from reader.evaluation.predictions import read_predictions


def write_data(path, labelled=True):
    answers = [{"text": "noon", "answer_start": 12}] if labelled else []
    paragraphs = [
        {
            "context": f"It opens at noon on day {index}.",
            "qas": [{"id": f"q{index}", "question": "When?", "answers": answers}],
        }
        for index in range(20)
    ]
    path.write_text(json.dumps({"data": [{"title": "Depot", "paragraphs": paragraphs}]}))


@pytest.fixture(autouse=True)
def create_input_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_data(tmp_path / "dev.json")
    write_data(tmp_path / "test.json", labelled=False)
    (tmp_path / "better.json").write_text(
        json.dumps({f"q{index}": "noon" for index in range(15)} | {"q15": "at noon"})
    )
    (tmp_path / "worse.csv").write_text("Id,Predicted\nq0,noon\nunknown,noon\n")


def run_evaluate(flags):
    return main(["evaluate", *flags.split()])


def test_json_is_one_object_and_missing_ids_score_zero(capsys):
    assert run_evaluate("--predictions better.json --data dev.json --json") == 0
    output = capsys.readouterr()
    scores = json.loads(output.out)
    assert (scores["exact_match"], scores["questions"], scores["missing"]) == (75, 20, 4)
    assert scores["f1"] == pytest.approx(75 + 5 * 2 / 3)
    assert scores["f1_interval"][0] < scores["f1"] < scores["f1_interval"][1]
    assert "lacks 4 ids" in output.err


def test_comparison_report_and_conversion(capsys, tmp_path):
    outputs = "--report new/r.html --save-predictions new/p.jsonl"
    assert run_evaluate(f"--predictions worse.csv --against better.json --data dev.json {outputs}") == 0
    output = capsys.readouterr()
    assert "Exact match 5.0 against 75.0: -70.0" in output.out
    assert "worse by more than noise" in output.out
    assert "'unknown'" in output.err
    assert "worse by more than noise" in (tmp_path / "new/r.html").read_text(encoding="utf-8")
    assert read_predictions(tmp_path / "new/p.jsonl") == {"q0": "noon", "unknown": "noon"}


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--data dev.json --save-predictions p.txt", "unknown predictions format"),
        ("--data dev.json --save-predictions ./dev.json", "is also an input"),
        ("--data . --save-predictions dev.json", "is also an input"),
        ("--data dev.json --report dev.json", "end its name with .html"),
        ("--data dev.json --report dev.json/r.html", "not a writable directory"),
        ("--data dev.json --against absent.json", "no such file"),
        ("--data test.json", "no answers to score against"),
        ("--data dev.json --against better.json --save-predictions better.json", "is also an input"),
        ("--data test.json --against . --save-predictions better.json", "is also an input"),
        ("--data dev.json --min-score 50", "--min-score must be a number from 0 to 1, not 50.0"),
        ("--data dev.json --min-score nan", "--min-score must be a number from 0 to 1, not nan"),
        ("--data dev.json --columns passage", "--columns has 'passage'"),
    ],
)
def test_bad_requests_are_refused_before_the_model_is_loaded(capsys, tmp_path, flags, cause):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    assert run_evaluate(f"--model ./absent {flags}") == 2
    assert cause in capsys.readouterr().err.splitlines()[-1]
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_min_score_is_refused_without_a_model(capsys):
    assert run_evaluate("--predictions better.json --data dev.json --min-score 0.5") == 2
    assert "--min-score and --max-answer-tokens cannot change a predictions file" in capsys.readouterr().err
    assert run_evaluate("--predictions good.json --data dev.json --no-rescore") == 2
    assert "--rescore and --no-rescore cannot change" in capsys.readouterr().err


@pytest.mark.parametrize("flags", ["", "--json"])
def test_terminal_escapes_in_ids_and_file_names_are_not_printed(capsys, tmp_path, flags):
    (tmp_path / "b\x1b[2J.csv").write_text("id,question,review,answer\na\x1b[2Jb,When?,At noon.,noon\n")
    (tmp_path / "c\x1b[2J.json").write_text(json.dumps({"d\x1b[2J": "noon"}))
    systems = "--predictions better.json --against c\x1b[2J.json"
    assert run_evaluate(f"{systems} --data dev.json b\x1b[2J.csv --columns context=review {flags}") == 0
    for text in capsys.readouterr():
        assert "[2J" in text
        assert "\x1b" not in text


def test_scoring_a_file_does_not_import_torch():
    program = (
        "import sys; from reader.commands import main;"
        "status = main('evaluate --predictions better.json --data dev.json --report r.html'.split());"
        "sys.exit(status or 'torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


def test_a_model_scores_as_in_training_and_answers_unlabelled_data(capsys, tmp_path):
    training = "train --embedding random --train dev.json --dev dev.json --epochs 1 --out run"
    assert main(training.split()) == 0
    capsys.readouterr()

    assert run_evaluate("--model run --data dev.json --against run --save-predictions dev.csv --json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert scores["f1"] == pytest.approx(json.loads((tmp_path / "run/result.json").read_text())["f1"])
    assert scores["comparison"]["f1"]["points"] == 0
    assert scores["seen_in_training"] == scores["comparison"]["seen_in_training"] == 20

    assert run_evaluate("--model run --data test.json --save-predictions test.csv --json") == 0
    assert json.loads(capsys.readouterr().out)["f1"] is None
    assert read_predictions(tmp_path / "test.csv") == read_predictions(tmp_path / "dev.csv")

    (tmp_path / "new.csv").write_text("question,context,answer\nWho?,Ada runs it.,Ada\n")
    assert run_evaluate("--model run --data dev.json new.csv --json") == 0
    scores = json.loads(capsys.readouterr().out)
    assert (scores["seen_in_training"], scores["held_out"]["questions"]) == (20, 1)
