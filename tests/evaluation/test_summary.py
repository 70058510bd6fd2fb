import json

import pytest

from reader.data.schema import Example
from reader.evaluation.json_output import serialize_summary
from reader.evaluation.summary import SystemOutput, summarize_system
from reader.evaluation.text_output import format_summary


def test_unanswerable_questions_add_counts_and_f1_by_threshold(examples, create_output):
    summary = summarize_system(examples, create_output(min_score=0.8))
    expected = {"f1": 60, "answered": 1, "abstained": 4, "unanswerable": 2, "min_score": 0.8}
    expected |= {"f1_at_half": 70, "best_f1": 70, "best_threshold": 0.7}
    assert serialize_summary(summary).items() >= expected.items()
    text = format_summary(summary)
    assert "Answered 1 and abstained on 4 at --min-score 0.8; unanswerable questions: 2." in text
    assert "70.0 at --min-score 0.5, and 70.0 at the best threshold for this data, --min-score 0.7." in text


def test_answerable_data_has_no_f1_by_threshold(examples, create_output):
    summary = summarize_system(examples[:3], create_output())
    assert serialize_summary(summary)["best_threshold"] is None
    assert "min-score" not in format_summary(summary)


def test_a_missing_id_is_not_an_abstention(examples):
    result = serialize_summary(summarize_system(examples, SystemOutput("file", {"who": "Ada", "why": ""})))
    assert (result["answered"], result["abstained"], result["missing"], result["best_f1"]) == (1, 1, 3, None)


def test_training_questions_are_excluded_from_held_out_scores(examples, create_output):
    other = SystemOutput("other", {"who": "Ada", "what": "noon"}, seen_ids={"who", "why"})
    summary = summarize_system(examples, create_output(seen_ids={"when"}), other)
    result = serialize_summary(summary)
    assert result == json.loads(json.dumps(result))
    assert (result["f1"], result["seen_in_training"], result["held_out"]["f1"]) == (50, 1, 37.5)
    comparison = result["comparison"]
    assert (comparison["wins"], comparison["losses"], comparison["seen_in_training"]) == (2, 1, 2)
    held_out = comparison["held_out"]
    assert (held_out["scores"]["questions"], held_out["f1"]["points"], held_out["losses"]) == (2, 50, 0)

    lines = [" ".join(line.split()) for line in format_summary(summary).splitlines()]
    assert lines[0].startswith("Not held out: model was trained on the passages of 1 of these 5 questions")
    assert lines[1].startswith("Not held out: other was trained on the passages of 2 of these 5 questions")
    assert "held out 4 25.0 37.5" in lines
    assert "Against other, on the 2 questions held out from both:" in lines


@pytest.mark.parametrize("seen_count", [0, 5])
def test_no_held_out_score_if_none_or_all_were_trained_on(examples, create_output, seen_count):
    system = create_output(seen_ids={example.id for example in examples[:seen_count]})
    summary = summarize_system(examples, system, system)
    result = serialize_summary(summary)
    assert result["seen_in_training"] == seen_count
    assert result["held_out"] is result["comparison"]["held_out"] is None
    assert format_summary(summary).count("Not held out") == bool(seen_count)


def test_text_has_no_control_characters_from_names():
    name = "a\x1b[2J\x07\nall"
    examples = [Example(dataset, "?", "", ("x",), dataset=dataset) for dataset in (name, "plain")]
    text = format_summary(summarize_system(examples, SystemOutput("file", {}), SystemOutput("b\x9b2J", {})))
    assert "  a\ufffd[2J\ufffd all " in text
    assert all(line.isprintable() for line in text.split("\n"))
