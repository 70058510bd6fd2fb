import shutil
import subprocess
from copy import replace
from pathlib import Path

import numpy as np
import pytest

from reader.experiments.layout import create_layout
from reader.experiments.markup import format_latex, format_markdown
from reader.experiments.plan import Row
from reader.experiments.records import BEST, FINAL, KEPT
from reader.experiments.results import RowResult, RunResult
from reader.experiments.results_csv import create_lines, format_lines
from reader.experiments.runs import Status
from reader.experiments.scores import QuestionScores, RowScores

CONTROL, TREATED = Row(number=1, label="control"), Row(number=2, label="new", paper=[1, 2.5], against=1)
SPECIAL_LABEL = '=[1] 5% a_b & #$ {x} ~^ \\input <b> | "é" --limit \x1b'


def create_row_result(row, *correct_counts, device="CPU", digest=""):
    runs = []
    for seed, count in enumerate(correct_counts):
        scores = QuestionScores(
            np.array([[index < count] * 2 for index in range(10)], float), np.arange(10), digest
        )
        result = {"commit": "abc", "device": device, "numerics": "fp32"}
        runs.append(
            RunResult(seed, Status.DONE, str(seed), {}, result, dict.fromkeys((KEPT, FINAL, BEST), scores))
        )
    return RowResult(row, runs)


def get_cells(*rows):
    header, *lines = create_layout("title", rows).grids[0]
    return [dict(zip(header, line, strict=True)) for line in lines]


def simulate_row(generator, seed_count, seed_deviation, passage_effects):
    """Each seed shifts every question's score, and adds noise to each."""
    passages = np.arange(len(passage_effects)).repeat(3)
    seeds = []
    for shift in generator.normal(0, seed_deviation, seed_count):
        values = 0.5 + shift + passage_effects[passages] + generator.normal(0, 0.1, len(passages))
        seeds.append(QuestionScores(np.column_stack([values, values]), passages, ""))
    return RowScores(seeds)


def compute_rejection_rate(seed_counts, seed_deviations, effect=0.0, trial_count=400):
    generator, rejection_count = np.random.default_rng(0), 0
    for _ in range(trial_count):
        treated, control = (
            simulate_row(generator, count, deviation, generator.normal(mean, 0.05, 100))
            for count, deviation, mean in zip(seed_counts, seed_deviations, (effect, 0), strict=True)
        )
        rejection_count += treated.compare_f1(control).significant
    return rejection_count / trial_count


@pytest.mark.parametrize(
    ("seed_counts", "seed_deviations"),
    [((3, 3), (0, 0)), ((3, 3), (0.05, 0.05)), ((1, 2), (0.05, 0.05)), ((2, 3), (0.06, 0.02))],
)
def test_false_positive_rate_is_within_the_significance_level(seed_counts, seed_deviations):
    assert compute_rejection_rate(seed_counts, seed_deviations) <= 0.07  # 0.05, plus two standard errors.


def test_real_difference_is_detected():
    assert compute_rejection_rate((3, 3), (0.005, 0.005), effect=0.04, trial_count=100) > 0.8


def test_table_gives_mean_deviation_and_change_beside_the_paper():
    _, cells = get_cells(create_row_result(CONTROL, 3), create_row_result(TREATED, 4, 6, 8))
    assert (cells["Seeds"], cells["Paper EM / F1"]) == ("3", "1.00 / 2.50")
    assert cells["EM"].startswith("60.0 ± 20.0 (")
    assert cells["F1 change"].startswith("+30.0 (-") and "p = 0.3" in cells["F1 change"]
    assert "Hardware" not in cells


def test_single_seeds_other_questions_and_other_hardware_are_labelled():
    control, cells = get_cells(create_row_result(CONTROL, 3), create_row_result(TREATED, 9, device="GPU"))
    assert cells["F1 change"].endswith("one seed) on row 1")
    assert (control["Hardware"], cells["Hardware"]) == ("CPU", "GPU")
    _, cells = get_cells(create_row_result(CONTROL, 3), create_row_result(TREATED, 9, digest="other"))
    assert cells["F1 change"] == "other questions than row 1"


def test_extra_set_that_some_seeds_lack_is_labelled():
    row = create_row_result(CONTROL, 4, 6)
    row.runs[0].scores["extra"] = row.runs[0].scores[KEPT]
    assert create_layout("title", [row]).grids[1][1][-1].endswith(", 1 of 2 seeds")


def test_one_failed_seed_fails_the_row():
    row = create_row_result(CONTROL, 4, 4)
    row.runs.append(RunResult(2, Status.FAILED, error="/home/me/cache/features is full"))
    markdown = format_markdown(create_layout("title", [row]), "plot.png")
    assert "| control | failed | failed |" in markdown
    assert "failed: features is full" in markdown
    assert "40.0" not in markdown


def test_label_stays_text_in_every_format():
    rows = [create_row_result(replace(CONTROL, label=SPECIAL_LABEL), 3)]
    layout = create_layout("title", rows)
    assert "\"'=[1] 5%" in format_lines(create_lines("mine", rows))
    assert r'=\[1\] 5% a_b \& #\$ {x} \~^ \\input \<b\> \| "é" --limit ' + "\ufffd" in format_markdown(
        layout, ""
    )
    assert (
        r"={[}1{]} 5\% a\_b \& \#\$ \{x\} \textasciitilde{}\textasciicircum{} \textbackslash{}input "
        r"\textless{}b\textgreater{} \textbar{} \texttt{\char34}é\texttt{\char34} -{}-limit ?"
    ) in format_latex(layout, "mine")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_compiles():
    rows = [create_row_result(replace(CONTROL, label=SPECIAL_LABEL), 3), create_row_result(TREATED, 4, 6)]
    rows[0].runs[0].notes.append(SPECIAL_LABEL)
    Path("mine.tex").write_text(
        format_latex(create_layout(SPECIAL_LABEL, rows), "my_table"), encoding="utf-8"
    )
    Path("paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}\input{mine}\end{document}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"], check=True)
