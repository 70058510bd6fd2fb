"""A golden test: renaming a Python identifier must not change the output of `--json`."""

import json

from reader.commands import main

ESTIMATE = {
    "exact_match": 50.0,
    "f1": 75.0,
    "exact_match_interval": [0.0, 100.0],
    "f1_interval": [50.0, 100.0],
    "questions": 2,
}
NO_INTERVALS = {"exact_match_interval": None, "f1_interval": None, "questions": 1}
EXPECTED = {
    **ESTIMATE,
    "unlabelled": 1,
    "missing": 0,
    "unanswerable": 0,
    "answered": 2,
    "abstained": 0,
    "min_score": None,
    "f1_at_half": None,
    "best_f1": None,
    "best_threshold": None,
    "seen_in_training": 0,
    "held_out": None,
    "device": None,
    "numerics": None,
    "mistakes": {"too long": 1},
    "by_dataset": {"dev": ESTIMATE},
    "by_question_word": {
        "who": {"exact_match": 0.0, "f1": 50.0, **NO_INTERVALS},
        "when": {"exact_match": 100.0, "f1": 100.0, **NO_INTERVALS},
    },
    "by_answer_length": {"1 word": ESTIMATE},
    "by_passage_length": {"1-100 words": ESTIMATE},
    "comparison": {
        "name": "other.json",
        "scores": {**ESTIMATE, "f1": 50.0, "f1_interval": [0.0, 100.0]},
        "exact_match": {"points": 0.0, "interval": [0.0, 0.0], "p_value": 1.0, "significant": False},
        "f1": {"points": 25.0, "interval": [0.0, 50.0], "p_value": 1.0, "significant": False},
        "wins": 1,
        "losses": 0,
        "seen_in_training": 0,
        "held_out": None,
    },
}


def test_json_output_matches_the_golden_object(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "dev.csv").write_text(
        "id,question,context,answer\n"
        "a,When?,It opens at noon.,noon\nb,Who?,Ada runs it.,Ada\nc,Why?,Nobody knows.,\n"
    )
    (tmp_path / "first.json").write_text('{"a": "noon", "b": "Ada runs it"}')
    (tmp_path / "other.json").write_text('{"a": "noon", "b": ""}')
    flags = "--predictions first.json --against other.json --data dev.csv --json"
    assert main(["evaluate", *flags.split()]) == 0
    assert json.loads(capsys.readouterr().out) == EXPECTED
