import csv

import pytest
from hypothesis import given
from hypothesis import strategies as st

from embeddings.errors import InputError
from reader.evaluation.metrics import compute_exact_match
from reader.evaluation.predictions import PREDICTION_SUFFIXES, read_predictions, write_predictions

texts = st.text("=+-@'\",;\t\r\n \u2028a1é🚲", max_size=6)


@pytest.mark.parametrize("suffix", PREDICTION_SUFFIXES)
@given(predictions=st.dictionaries(texts.filter(str.strip), texts, min_size=1))
def test_predictions_read_back_unchanged(tmp_path_factory, suffix, predictions):
    path = tmp_path_factory.getbasetemp() / f"predictions{suffix}"
    write_predictions(path, predictions)
    assert read_predictions(path) == predictions


@pytest.mark.parametrize("answer", ["=1+1", "+44 20", "-5 °C", "@home", "\t=A1", " =A1"])
def test_csv_holds_no_formula_and_scores_the_same_elsewhere(tmp_path, answer):
    write_predictions(tmp_path / "p.csv", {"=id": answer, "plain": "it's noon"})
    with (tmp_path / "p.csv").open(newline="", encoding="utf-8") as file:
        header, escaped, plain = csv.reader(file)
    assert (header, plain) == (["Id", "Predicted"], ["plain", "it's noon"])
    assert escaped == ["'=id", f"'{answer}"]
    assert compute_exact_match(escaped[1], [answer])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.json", '{"7": 3.50, "8": null}'),
        ("p.json", '[{"id": 7, "prediction_text": "3.50"}, {"id": 8, "prediction_text": ""}]'),
        ("p.jsonl", '{"qid": 7, "answer": "3.50"}\r\n\r\n{"qid": "8", "answer": ""}'),
        ("p.CSV", "\ufeffpredicted,ID\n3.50,7\n,\n,8\n"),
        ("p.csv", "Id;Predicted\r\n7;3.50\r\n8;\r\n"),
        ("p.csv", "Run 4, final;\n;\nId;Predicted\n7;3.50\nId;Predicted\n8;\n"),
        ("p.csv", "Id\tPredicted\n7\t3.50\n8\t\n"),
    ],
)
def test_files_of_other_systems_are_read(tmp_path, name, content):
    (tmp_path / name).write_text(content, encoding="utf-8")
    assert read_predictions(tmp_path / name) == {"7": "3.50", "8": ""}


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("p.json", b'{"a": "no', "line 1, column 7"),
        ("p.json", b'{"a": ["noon"]}', "'a' is not text"),
        ("p.json", b"{}", "no predictions"),
        ("p.json", b"[" * 100_000, "nested too deeply"),
        ("p.jsonl", b'{"qid": "a", "answer": "x"}\n{"qid": "b"', "line 2"),
        ("p.jsonl", b'{"qid": "a"}', "line 1 lacks"),
        ("p.csv", b"Id,Predicted\na,x\na,y\n", "two different answers"),
        ("p.csv", b"Id,Predicted\na,1,000\n", "line 2: 3 cells under 2"),
        ("p.csv", b"Id,Predicted\na,caf\xe9\n", "UTF-8"),
        ("p.csv", b"Title\nId,Guess\na,x\n", "line 2: no Predicted column"),
        ("p.csv", b"", "line 1: no Id or Predicted column"),
        ("p.txt", b"", "unknown predictions format"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_files_are_refused_with_name_and_cause(tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        read_predictions(tmp_path / name)
