import json
import subprocess
import sys
import tempfile
from copy import replace
from pathlib import Path

import pytest

from reader.asking.checks import DEFAULT_SHORTLIST_SIZE
from reader.commands import main
from reader.commands.ask_output import format_answers
from reader.inference.answers import Answer, create_answer

QUESTION = "Who designed the bridge?"
BRIDGE = "The bridge was designed by Marta Lindqvist in 1931."
NOTES = f"# Notes 🚲\r\n\r\nThe café is shut.\r\n\r\n{BRIDGE} It is made of steel.\r\n"


@pytest.fixture
def run_ask(model_name, capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run_command(*arguments):
        assert main(["ask", *arguments, "--model", model_name]) == 0
        return capsys.readouterr().out

    return run_command


def test_json_names_the_file_and_its_offsets_index_that_file(run_ask):
    Path("notes").mkdir()
    Path("notes/bakery.txt").write_text("The bakery sells rye loaves.")
    Path("notes/blank.txt").write_text("")
    Path("notes/town.md").write_bytes(NOTES.encode())
    best, second = json.loads(run_ask(QUESTION, "--json", "--top-k", "2", "notes"))
    start = NOTES.index("Marta")
    assert best.pop("score") >= second["score"]
    assert best == {
        "text": "Marta Lindqvist",
        "start": start,
        "end": start + len("Marta Lindqvist"),
        "document": 2,
        "sentence": BRIDGE,
        "file": str(Path("notes/town.md")),
        "page": None,
        "line": 5,
        "section": "Notes 🚲",
    }


def test_an_answer_is_marked_in_its_sentence_with_its_location(run_ask, make_pdf):
    Path("guide.pdf").write_bytes(
        make_pdf([(700, "A guide to the town.")], [(730, "Sights", 16), (700, BRIDGE)])
    )
    heading, sentence = run_ask(QUESTION, "guide.pdf").splitlines()
    assert heading.startswith("Marta Lindqvist  (score ")
    assert heading.endswith(", guide.pdf, page 2, Sights)")
    assert sentence == "  The bridge was designed by [Marta Lindqvist] in 1931."


def test_a_context_needs_no_file_and_a_high_min_score_leaves_no_answer(run_ask):
    (answer,) = json.loads(run_ask(QUESTION, "--context", BRIDGE, "--json"))
    assert answer["text"] == "Marta Lindqvist"
    assert [answer[field] for field in ("file", "page", "line", "section")] == [None] * 4
    assert run_ask(QUESTION, "--context", BRIDGE, "--min-score", "1") == "No answer scores 1 or more.\n"


def test_read_all_reads_what_retrieval_leaves_out(run_ask):
    for number in range(DEFAULT_SHORTLIST_SIZE):
        Path(f"{number:02}.txt").write_text(f"Crate {number} holds apples.")
    Path("last.txt").write_text("It was all done by Marta Lindqvist.")

    def list_answered_files(*flags):
        return {
            row["file"] for row in json.loads(run_ask("Who did it?", ".", "--json", "--top-k", "200", *flags))
        }

    assert len(list_answered_files()) == DEFAULT_SHORTLIST_SIZE
    assert len(list_answered_files("--read-all")) == DEFAULT_SHORTLIST_SIZE + 1


def test_no_file_is_written(run_ask, tmp_path, monkeypatch):
    Path("town.md").write_text(BRIDGE)
    Path("temporary").mkdir()
    monkeypatch.setenv("READER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    assert run_ask(QUESTION, "town.md").startswith("Marta Lindqvist")
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["town.md"]


def test_device_and_plugin_flags_take_effect(model_name, tmp_path, capsys):
    (tmp_path / "plugin.py").write_text("print('imported')")
    flags = ["--model", model_name, "--plugin", str(tmp_path / "plugin.py"), "--device", "abacus"]
    assert main(["ask", QUESTION, "--context", BRIDGE, *flags]) == 2
    output, error = capsys.readouterr()
    assert output == "imported\n"
    assert "--device" in error


@pytest.mark.parametrize(
    ("scores", "expected_lines"),
    [
        (
            [0.499, 0.2],
            ["No confident answer. Closest passage (score 0.49, a.txt, line 1):", "  Ann met Bo."],
        ),
        ([0.5, 0.2], ["Ann  (score 0.50, a.txt, line 1)", "  [Ann] met Bo."]),
        (
            [0.9, 0.3, 0.2],
            [
                "Ann  (score 0.90, a.txt, line 1)",
                "  [Ann] met Bo.",
                "",
                "Less likely passage (score 0.20, a.txt, line 1):",
                "  Cy left.",
            ],
        ),
    ],
)
def test_an_unconfident_answer_is_shown_as_a_passage_once(scores, expected_lines):
    text = "Ann met Bo. Cy left."
    answers = [
        replace(create_answer(text, start, end, score), file="a.txt", line=1)
        for (start, end), score in zip([(0, 3), (8, 10), (12, 14)], scores, strict=False)
    ]
    assert format_answers(answers, [text], 0, use_colour=False).splitlines() == expected_lines


@pytest.mark.parametrize("score", [0.1, 0.5])
@pytest.mark.parametrize("colour", [False, True])
def test_control_characters_never_reach_the_terminal(colour, score):
    text = "Open \x1b]0;title\x07at\r no\x9bon\x08 \u202edaily"
    start, end = text.index("no"), text.index("\x08")
    answer = Answer(text[start:end], start, end, score, 0, text, "a\x1b[2J\n.txt", section="Hours\x1b[2J")
    output = format_answers([answer], [text], 0, use_colour=colour)
    assert ("\x1b[30;43mno\ufffdon\x1b[0m" in output) == (colour and score == 0.5)
    for escape_sequence in ("\x1b[1m", "\x1b[2m", "\x1b[30;43m", "\x1b[0m"):
        output = output.replace(escape_sequence, "")
    assert [line.isprintable() for line in output.split("\n")] == [True, True]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([" ", "--context", BRIDGE], "blank"),
        ([QUESTION], "nothing to read"),
        ([QUESTION, "."], "nothing to read in"),
        ([QUESTION, "gone\x1b[2J.txt"], r"no file or directory 'gone\x1b[2J.txt'"),
        ([QUESTION, "--context", BRIDGE, "--top-k", "0"], "at least 1"),
        ([QUESTION, "--context", BRIDGE, "--min-score", "50"], "from 0 to 1"),
    ],
)
def test_bad_input_is_one_line_and_does_not_import_torch(arguments, cause, tmp_path):
    program = "import sys; from reader.commands import main; print(main(), 'torch' in sys.modules)"
    result = subprocess.run(
        [sys.executable, "-c", program, "ask", *arguments], capture_output=True, text=True, cwd=tmp_path
    )
    assert result.stdout == "2 False\n"
    (line,) = result.stderr.splitlines()
    assert cause in line


@pytest.mark.parametrize(
    "arguments",
    [
        ["ask", QUESTION, "", "--model", "./absent"],
        ["ask", "--questions", "town.txt", "", "--model", "./absent"],
        ["index", "", "--out", "stored"],
        ["serve", "", "--port", "0", "--model", "./absent"],
    ],
)
def test_an_empty_path_does_not_select_the_working_directory(arguments, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("town.txt").write_text(BRIDGE)
    assert main(arguments) == 2
    assert "PATH is an empty string" in capsys.readouterr().err
