import gzip
import hashlib
import json
import shutil
from itertools import permutations

import pytest

from embeddings.errors import InputError
from reader.commands import main
from reader.data.loading import load_examples, load_with_diagnostics
from reader.data.schema import Cause, Example
from reader.data.sources import compute_content_digest
from reader.data.writing import write_squad


def write_questions(path, **answer_by_id):
    rows = [
        {"id": qid, "question": "When?", "context": f"At {answer}.", "answer": answer, "start": 3}
        for qid, answer in answer_by_id.items()
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(rows))
    return path


def list_files_with_cause(diagnostics, cause, root):
    return sorted(item.file.removeprefix(f"{root}/") for item in diagnostics if item.cause is cause)


def test_one_source_needs_no_list(sample):
    path = sample / "dev.json"
    assert load_examples(path) == load_examples(str(path)) == load_examples([path])


def test_a_leading_tilde_is_the_home_directory_or_part_of_the_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path))
    expected = load_examples(write_questions(tmp_path / "~draft.json", q="noon"))
    assert load_examples("~draft.json") == load_examples("~/~draft.json") == expected


def test_the_content_digest_ignores_compression(tmp_path):
    (tmp_path / "plain").write_bytes(b"content")
    (tmp_path / "compressed").write_bytes(gzip.compress(b"content"))
    assert set(map(compute_content_digest, tmp_path.iterdir())) == {hashlib.sha256(b"content").hexdigest()}


def test_a_directory_is_read_except_for_its_other_files(tmp_path, sample):
    (tmp_path / "part").mkdir()
    for name in ("part/dev-v1.1", "a.CSV"):
        shutil.copy(sample / "sample.csv", tmp_path / name)
    for name in ("README", "README.md", ".DS_Store", "~$book.xlsx", "plot.png", "notice.csv"):
        (tmp_path / name).write_text("not data")
    examples, diagnostics = load_with_diagnostics([tmp_path, tmp_path / "a.CSV"])
    assert [example.dataset for example in examples] == ["a"] * 12 + ["dev-v1.1"] * 12
    assert list_files_with_cause(diagnostics, Cause.OTHER_FILE, tmp_path) == ["notice.csv", "plot.png"]
    assert list_files_with_cause(diagnostics, Cause.REPEATED_QUESTION, tmp_path) == ["part/dev-v1.1"] * 12


def test_runs_models_and_table_output_are_not_read_as_data(tmp_path):
    for index, name in enumerate(["results.json", "data/mine.json", "other/predictions/a.json"]):
        write_questions(tmp_path / name, **{f"q{index}": f"{index} pm"})
    expected = load_examples(tmp_path)
    outputs = {
        "old/first": "run.json",
        "old/model": "model.safetensors",
        "logs": "fast-glove-seed0-0123456789.log",
        "predictions": "a.json",
        "runs": "bundled/result.json",
        "data/reworded-0123456789.json": "",
        "table1.csv": "",
    }
    for output, member in outputs.items():
        (tmp_path / output / member).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / output / member).write_text("table,row,label,seed,status\n")
    examples, diagnostics = load_with_diagnostics(tmp_path)
    assert examples == expected and len(examples) == 3
    assert list_files_with_cause(diagnostics, Cause.OWN_OUTPUT, tmp_path) == sorted(outputs)


def test_ids_do_not_depend_on_the_order_of_files(tmp_path, caplog):
    paths = [
        write_questions(tmp_path / "a/dev.json", q1="noon", q2="six"),
        write_questions(tmp_path / "b/dev.json", q1="dusk", q3="ten"),
        write_questions(tmp_path / "c.json", q1="dawn"),
    ]
    first, *others = ({e.answers[0]: e.id for e in load_examples(order)} for order in permutations(paths))
    assert all(other == first for other in others)
    assert (first["six"], first["ten"], first["noon"]) == ("q2", "q3", "q1-280cb4ba")
    # No question keeps q1 or takes q1-2, which an old predictions file may use for another question.
    assert len(set(first.values()) - {"q1", "q1-2", "q1-3"}) == 5
    assert "Predictions stored under the old ids" in caplog.text


def test_one_question_in_two_datasets_is_kept_and_numbered(tmp_path):
    paths = [write_questions(tmp_path / name, q="noon") for name in ("a.json", "b.json")]
    first, second = load_examples(paths)
    assert (first.id, second.id, second.dataset) == ("q", "q-2", "b")
    assert first.context is second.context


@pytest.mark.parametrize("answer", ["noon", "dusk"])
def test_a_variant_follows_its_renamed_original(tmp_path, answer):
    write_questions(tmp_path / "a.json", q=answer)
    write_squad(
        [Example("q", "When?", "At noon."), Example("v", "Time?", "At noon.", original="q")],
        tmp_path / "b.json",
    )
    _, original, variant = load_examples(tmp_path)
    assert variant.original == original.id != "q"


def test_converting_a_directory_into_itself_doubles_no_question(tmp_path, sample):
    write_questions(tmp_path / "a.json", q1="noon", q2="six")
    write_questions(tmp_path / "b.json", q1="dusk")
    shutil.copy(sample / "sample.csv", tmp_path)
    expected = load_examples(tmp_path)
    assert main(["convert", str(tmp_path), "--out", str(tmp_path / "all.json")]) == 0
    examples, diagnostics = load_with_diagnostics(tmp_path)
    assert examples == expected
    assert len(list_files_with_cause(diagnostics, Cause.DUPLICATE, tmp_path)) == 15


@pytest.mark.parametrize(
    "columns",
    [["context=Full Text", "answer=gold", "id=#"], {"context": "full_text", "answer": "Gold", "id": "#"}],
)
def test_columns_apply_to_the_files_that_have_them(tmp_path, columns):
    row = {
        "#": "own",
        "qid": "x",
        "question": "When?",
        "context": "sport",
        "Full text": "At six.",
        "gold": "six",
    }
    (tmp_path / "a.csv").write_text(f"{','.join(row)}\n{','.join(row.values())}")
    (tmp_path / "b.json").write_text(json.dumps(row | {"#": "own2"}))
    write_questions(tmp_path / "c.json", q="noon")
    assert [(e.id, e.context, e.answers) for e in load_examples(tmp_path, columns=columns)] == [
        ("own", "At six.", ("six",)),
        ("own2", "At six.", ("six",)),
        ("q", "At noon.", ("noon",)),
    ]


def test_a_column_that_no_file_has_is_reported(sample, caplog):
    load_examples(sample / "dev.json", columns=["answer=glod"])
    assert "answer=glod matches no column" in caplog.text


@pytest.mark.parametrize("columns", [["review"], ["contxt=review"], ["context="], ["answer=a", "answer=b"]])
def test_invalid_columns_are_refused(sample, columns):
    with pytest.raises(InputError, match="`columns`"):
        load_examples(sample / "dev.json", columns=columns)
