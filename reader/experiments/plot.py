"""Each row's F1, with its seeds and its interval, beside the published figure."""

import textwrap
from collections.abc import Sequence
from pathlib import Path

lazy from matplotlib import rc_context
lazy from matplotlib.axes import Axes
lazy from matplotlib.figure import Figure

from reader.experiments.layout import TableLayout
from reader.experiments.records import KEPT
from reader.experiments.results import RowResult
from reader.experiments.scores import F1
from reader.utils.filesystem import write_atomically

PNG_SIGNATURE = "Written by reader table"
_MEASURED_COLOR, _PUBLISHED_COLOR = "#1659c4", "#c2570c"
_ROW_INCHES, _LINE_INCHES = 0.36, 0.14


def write_plot(path: Path, layout: TableLayout, rows: Sequence[RowResult]) -> None:
    # The notes are part of the image, so that it cannot be shown without them.
    caption = [line for note in layout.notes for line in textwrap.wrap(note, 130)]
    with rc_context({"text.parse_math": False}):
        height = 1.6 + _ROW_INCHES * len(rows) + _LINE_INCHES * len(caption)
        figure = Figure(figsize=(8, height), layout="constrained")
        axes = figure.subplots()
        for index, row in enumerate(rows):
            _draw_row(axes, index, row)
        labels = [row.row.label + ("" if row.scores else f" ({row.status})") for row in rows]
        axes.set_yticks(range(len(rows)), labels)
        axes.set(ylim=(len(rows) - 0.5, -0.5), xlabel="F1 on dev")
        axes.grid(alpha=0.25)
        axes.spines[["top", "right"]].set_visible(False)
        handles, legend_labels = axes.get_legend_handles_labels()
        if handle_by_label := dict(zip(legend_labels, handles, strict=True)):
            axes.legend(
                handle_by_label.values(),
                handle_by_label,
                loc="lower left",
                bbox_to_anchor=(0, 1),
                ncols=5,
                frameon=False,
                fontsize=8,
            )
        figure.suptitle(layout.title)
        figure.supxlabel("\n".join(caption), x=0.01, ha="left", fontsize=8)
        with write_atomically(path) as file:
            figure.savefig(file, format="png", dpi=130, metadata={"Software": PNG_SIGNATURE})


def _draw_row(axes: Axes, index: int, row: RowResult) -> None:
    if scores := row.scores.get(KEPT):
        color, seed_f1s = _MEASURED_COLOR, scores.seed_means[:, F1]
        axes.plot(scores.estimate.f1, index, "o", color=color, label="mean")
        axes.plot(seed_f1s, [index] * len(seed_f1s), "|", color=color, markersize=12, label="seeds")
        if interval := scores.estimate.f1_interval:
            axes.plot(interval, [index, index], color=color, alpha=0.4, linewidth=3, label="95% interval")
    color = _PUBLISHED_COLOR
    if row.row.paper:
        axes.plot(row.row.paper[F1], index, "D", color=color, label="paper")
    if row.row.repaired:
        axes.plot(row.row.repaired[F1], index, "D", color=color, fillstyle="none", label="paper, repaired")
