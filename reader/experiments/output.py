"""A table's files. Only a file that a table wrote is ever replaced."""

import logging
from pathlib import Path

from filelock import FileLock

from embeddings.errors import InputError
from reader.data.sources import is_table_csv
from reader.experiments.layout import create_layout
from reader.experiments.markup import LATEX_SIGNATURE, MARKDOWN_SIGNATURE, format_latex, format_markdown
from reader.experiments.plot import PNG_SIGNATURE, write_plot
from reader.experiments.results import (
    EARLIER_RESULT_NOTE,
    CsvLine,
    RowResult,
    collect_results,
    list_replaced_lines,
)
from reader.experiments.results_csv import create_lines, format_lines, read_lines
from reader.experiments.runs import Experiment
from reader.utils.filesystem import check_output_path, write_text

logger = logging.getLogger(__name__)

COMBINED_FILE = "results.csv"


def check_output_files(directory: Path, name: str) -> None:
    """An input is not a table's file, so this protects the inputs too."""
    for file_name in (COMBINED_FILE, *(name + suffix for suffix in (".csv", ".md", ".tex", ".png"))):
        path = directory / file_name
        check_output_path(path, ())
        if path.exists() and not _is_table_file(path):
            fix = "`output_directory`" if file_name == COMBINED_FILE else "`output_directory` or `name`"
            raise InputError(f"{path} was not written by a table, and would be lost; choose another {fix}")


def check_earlier_results(experiment: Experiment) -> None:
    """Refuse, before any work, a command that would lose a finished run of a row that it does not train."""
    lines = read_lines(experiment.directory / f"{experiment.plan.name}.csv")
    collect_results(experiment, [line for line in lines if line["row"] not in experiment.trained_rows])


def write_table(experiment: Experiment) -> tuple[list[RowResult], str]:
    """Write every file of the table, and return its rows and its Markdown."""
    plan, directory = experiment.plan, experiment.directory
    (directory / "logs").mkdir(parents=True, exist_ok=True)
    # Under the lock, the last command to write has seen every finished run and every other table.
    with FileLock(directory / "logs" / "results.lock"):
        check_output_files(directory, plan.name)
        earlier_lines = read_lines(directory / f"{plan.name}.csv")
        rows = collect_results(experiment, earlier_lines)
        lines, layout = create_lines(plan.name, rows), create_layout(plan.title or plan.name, rows)
        other_lines = [line for line in read_lines(directory / COMBINED_FILE) if line["table"] != plan.name]
        combined_lines = sorted([*other_lines, *lines], key=lambda line: line["table"])
        markdown = format_markdown(layout, f"{plan.name}.png")
        write_text(directory / f"{plan.name}.csv", format_lines(lines))
        write_text(directory / COMBINED_FILE, format_lines(combined_lines))
        write_text(directory / f"{plan.name}.md", markdown)
        write_text(directory / f"{plan.name}.tex", format_latex(layout, plan.name))
        write_plot(directory / f"{plan.name}.png", layout, rows)
    logger.info("Wrote %s and %s.csv, .md, .tex and .png in %s", COMBINED_FILE, plan.name, directory)
    _report_earlier_runs(earlier_lines, rows)
    return rows, markdown


def _report_earlier_runs(earlier_lines: list[CsvLine], rows: list[RowResult]) -> None:
    if kept := [str(item.row.number) for item in rows if EARLIER_RESULT_NOTE in item.runs[0].notes]:
        logger.warning("Row %s: %s; `name` starts another table", ", ".join(kept), EARLIER_RESULT_NOTE)
    for line in list_replaced_lines(earlier_lines, rows):
        logger.warning(
            "%r, seed %d (%s) is no longer in the table; its original plan and flags restore it",
            *(line["label"], line["seed"], line["folder"]),
        )


def _is_table_file(path: Path) -> bool:
    content = path.read_bytes() if path.is_file() else b""
    match path.suffix:
        case ".csv":
            return is_table_csv(path)
        case ".md":
            return content.rstrip().endswith(f"{MARKDOWN_SIGNATURE}{path.stem}.png)".encode())
        case ".tex":
            return content.startswith(LATEX_SIGNATURE.encode())
    # Format 1 did not sign its plots.
    is_format_1 = b"Matplotlib version" in content and is_table_csv(path.with_suffix(".csv"))
    return is_format_1 or PNG_SIGNATURE.encode() in content
