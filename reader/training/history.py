"""A run's loss and dev scores, as a spreadsheet and as a plot."""

from pathlib import Path
from typing import Any

lazy from matplotlib.figure import Figure

from reader.training.checkpoints import Progress
from reader.utils.filesystem import write_atomically, write_text
from reader.utils.spreadsheets import format_csv

METRICS_FILE, PLOT_FILE = "metrics.csv", "learning-curve.png"
_COLUMNS = ("step", "epoch", "loss", "learning_rate", "dev_exact_match", "dev_f1")
_LOSS_COLOR, _F1_COLOR = "#1659c4", "#c2570c"


def write_metrics(progress: Progress, directory: Path) -> None:
    write_text(directory / METRICS_FILE, format_csv([_COLUMNS, *_list_rows(progress)]))


def write_learning_curve(progress: Progress, directory: Path) -> None:
    rows = _list_rows(progress)
    figure = Figure(figsize=(7, 3.6), layout="constrained")
    loss_axes = figure.subplots()
    f1_axes = loss_axes.twinx()
    for axes, column, label, style in (
        (loss_axes, "loss", "Training loss", {"color": _LOSS_COLOR, "linewidth": 0.6}),
        (f1_axes, "dev_f1", "Dev F1", {"color": _F1_COLOR, "marker": "o"}),
    ):
        index = _COLUMNS.index(column)
        measured = [row for row in rows if row[index] is not None]
        axes.plot([row[0] for row in measured], [row[index] for row in measured], **style)
        axes.set_ylabel(label, color=style["color"])
    loss_axes.set_xlabel("Step")
    with write_atomically(directory / PLOT_FILE) as file:
        figure.savefig(file, format="png", dpi=110)


def _list_rows(progress: Progress) -> list[list[Any]]:
    """Return a row for each step. An epoch's dev scores are on its last step, and epoch 0's on step 0."""
    rows: list[list[Any]] = [[*step, None, None] for step in progress.steps]
    if progress.initial_f1:
        rows.insert(0, [0, 0, None, None, None, None])
    last_row_by_epoch = {row[1]: row for row in rows}
    for epoch in progress.epochs:
        if row := last_row_by_epoch.get(epoch["epoch"]):
            row[-2:] = epoch["exact_match"], epoch["f1"]
    return rows
