import json
import os
import shutil
import subprocess
import sys

import pytest

from reader.commands import main
from reader.data.loading import load_examples, load_with_diagnostics
from reader.data.splits import overlap

SHEET = "ID,Question,Context,Answer\na,When?,The café opens at noon.,noon\nb,Who?,The café is shut.,Zoë\n"


@pytest.fixture
def sheet(tmp_path):
    path = tmp_path / "sheet.csv"
    path.write_text(SHEET, encoding="utf-8")
    return path


def test_convert_lists_each_repair_and_writes_squad(sheet, tmp_path, capsys):
    assert main(["convert", str(sheet), "--out", str(tmp_path / "out.json")]) == 0
    assert capsys.readouterr().out.splitlines() == [
        f"{sheet}: a: start found from the text: 'noon' -> 'noon' at 18",
        f"{sheet}: b: answer not in the context (scored, not trained on): 'Zoë'",
    ]
    (article,) = json.loads((tmp_path / "out.json").read_text(encoding="utf-8"))["data"]
    assert [paragraph["qas"][0]["answers"] for paragraph in article["paragraphs"]] == [
        [{"text": "noon", "answer_start": 18}],
        [{"text": "Zoë", "answer_start": -1}],
    ]


def test_loading_logs_one_line_that_says_how_to_list(sheet, caplog):
    load_examples([str(sheet)])
    (line,) = caplog.messages
    assert "start found from the text: 1" in line
    assert f"reader convert {sheet}" in line


def test_convert_reads_a_named_encoding(sheet, tmp_path):
    expected = load_examples([str(sheet)])
    sheet.write_text(SHEET, encoding="utf-16")
    assert main(["convert", str(sheet), "--encoding", "utf-16", "--out", str(tmp_path / "out.json")]) == 0
    assert load_examples([str(tmp_path / "out.json")]) == expected


def test_convert_prints_no_terminal_escape(sheet, capsys):
    sheet.write_text(SHEET.replace("\na,", "\na\x1b[2J\x07,"), encoding="utf-8")
    assert main(["convert", str(sheet)]) == 0
    assert "a\ufffd[2J\ufffd: start found" in capsys.readouterr().out


def test_convert_names_the_columns_flag_and_applies_it(sheet, capsys):
    sheet.write_text("Survey,,\nask,review,gold\nWhen?,At noon.,noon\n")
    assert main(["convert", str(sheet)]) == 2
    error = capsys.readouterr().err
    assert "line 2" in error and "'ask', 'review', 'gold'" in error and "--columns question=NAME" in error
    assert main(["convert", str(sheet), "--columns", "question=ask", "context=review", "answer=gold"]) == 0
    assert "'noon' at 3" in capsys.readouterr().out


def test_convert_never_overwrites_its_input(sample, tmp_path, capsys):
    input_path = shutil.copy(sample / "dev.json", tmp_path)
    assert main(["convert", str(tmp_path), "--out", str(input_path)]) == 2
    assert "also an input" in capsys.readouterr().err
    assert (tmp_path / "dev.json").read_bytes() == (sample / "dev.json").read_bytes()


def test_bad_input_is_one_line_and_leaves_the_output_unchanged(tmp_path, capsys):
    (tmp_path / "out.json").write_text("earlier")
    assert main(["convert", "squad-deb", "--out", str(tmp_path / "out.json")]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "squad-deb" in line and "squad-dev" in line
    assert (tmp_path / "out.json").read_text() == "earlier"


def test_convert_runs_without_torch_on_an_ascii_terminal(sheet):
    script = "import sys, reader.commands as c; sys.exit(c.main(sys.argv[1:]) or 'torch' in sys.modules)"
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output([sys.executable, "-c", script, "convert", sheet], env=environment)
    assert rb"Zo\xeb" in output


def test_the_sample_is_clean_and_its_splits_are_disjoint(sample):
    train, dev = (load_with_diagnostics([str(sample / name)]) for name in ("train.json", "dev.json"))
    assert (len(train.examples), len(dev.examples), train.diagnostics + dev.diagnostics) == (200, 50, [])
    assert overlap(train.examples, dev.examples).passages == 0
    assert sum(example.trainable for example in load_examples([str(sample)])) == 262


@pytest.mark.parametrize(
    ("name", "question_count", "trainable_count"),
    [
        ("squad-train", 87_599, 87_599),
        ("squad-dev", 10_570, 10_570),
        ("squad-addonesent", 1_787, 1_787),
        ("mrqa-squad-dev", 10_507, 10_507),
        ("mrqa-newsqa-dev", 4_212, 4_212),
        ("robustqa-ood-train", 381, 381),
        ("robustqa-ood-val", 382, 382),
        ("robustqa-ood-test", 4_360, 0),
    ],
)
def test_public_datasets_convert_with_no_question_lost(
    real_data, tmp_path, name, question_count, trainable_count
):
    examples = load_examples([name])
    assert len({example.id for example in examples}) == len(examples) == question_count
    assert sum(example.trainable for example in examples) == trainable_count
    assert main(["convert", name, "--out", str(tmp_path / "out.json")]) == 0
    assert load_examples([str(tmp_path / "out.json")]) == examples
