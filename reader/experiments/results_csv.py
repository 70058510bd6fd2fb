"""A spreadsheet with a line for each run. Its column names are a public format."""

import csv
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from embeddings.errors import InputError
from reader.experiments.deviations import format_value, strip_directories
from reader.experiments.plan import Row
from reader.experiments.records import KEPT
from reader.experiments.results import NOTE_SEPARATOR, CsvLine, RowResult, RunResult
from reader.experiments.runs import Status
from reader.experiments.scores import RowScores
from reader.utils.spreadsheets import format_csv, unescape_formula

_LEADING_COLUMNS = (
    *("table", "row", "label", "seed", "status", "exact_match", "f1"),
    *("final_exact_match", "final_f1", "best_on_dev_exact_match", "best_on_dev_f1"),
)
"""`is_table_csv` matches the first four. Two columns for each further set of questions follow these."""
_INTERVAL_COLUMNS = ("exact_match_low", "exact_match_high", "f1_low", "f1_high")
_RESULT_COLUMNS = (
    *("kept_epoch", "train_questions", "dev_questions", "embedding_width"),
    *("seconds", "device", "commit"),
)
_OPTION_COLUMNS = (
    *("syn_prob", "synonyms", "backtranslate", "translator", "pivots", "hops", "translate_questions"),
    *("embedding", "tokenizer", "glove", "layer", "vocabulary", "recipe", "architecture", "depth", "hidden"),
    *("init", "reinit_layers", "train", "dev", "blank_is_impossible", "limit", "window", "stride"),
    *("negatives", "teacher", "epochs", "batch_size", "learning_rate", "schedule", "weight_decay", "beta2"),
    *("clip", "dropout", "patience", "keep", "numerics", "alignment", "question_pooling", "match_features"),
    *("max_answer_tokens", "freeze_embeddings", "transform", "columns", "variant_sampling"),
)
_RESCORER_COLUMNS = ("rescorer", "rescore")
_TRAILING_COLUMNS = (
    *_INTERVAL_COLUMNS,
    *_RESULT_COLUMNS,
    *("paper_exact_match", "paper_f1", "notes", "folder"),
    *_OPTION_COLUMNS,
    "dev_overlap_questions",
    *_RESCORER_COLUMNS,
)


def create_lines(table_name: str, rows: Sequence[RowResult]) -> list[CsvLine]:
    return [{"table": table_name, **_create_line(row.row, run)} for row in rows for run in row.runs]


def format_lines(lines: Sequence[CsvLine]) -> str:
    filled = (name for line in lines for name, value in line.items() if value not in ("", None))
    set_columns = [name for name in filled if name not in _TRAILING_COLUMNS]
    columns = list(dict.fromkeys([*_LEADING_COLUMNS, *set_columns, *_TRAILING_COLUMNS]))
    return format_csv([columns, *([line.get(column) for column in columns] for line in lines)])


def read_lines(path: Path) -> list[CsvLine]:
    """Return the lines of a CSV that a table wrote, or none if it does not exist."""
    if not path.exists():
        return []
    try:
        with path.open(encoding="utf-8", newline="") as file:
            header, *rows = ([unescape_formula(cell) for cell in row] for row in csv.reader(file) if row)
        lines: list[CsvLine] = [dict(zip(header, row, strict=True)) for row in rows]
        integers = [{"row": int(line["row"]), "seed": int(line["seed"])} for line in lines]
    except ValueError, csv.Error:
        raise InputError(f"{path} is damaged; restore it, or delete it to write it again") from None
    defaults = dict.fromkeys(("status", "notes", "folder"), "")
    return [defaults | line | numbers for line, numbers in zip(lines, integers, strict=True)]


def _create_line(row: Row, run: RunResult) -> CsvLine:
    line = {name: _format_option(run.options.get(name)) for name in (*_OPTION_COLUMNS, *_RESCORER_COLUMNS)}
    line |= {"row": row.number, "label": row.label, "seed": run.seed, "status": run.status}
    for name, scores in run.scores.items():
        prefix = "" if name == KEPT else f"{name}_"
        line[f"{prefix}exact_match"], line[f"{prefix}f1"] = (round(mean, 4) for mean in scores.means)
    if run.scores:
        estimate = RowScores([run.scores[KEPT]]).estimate
        bounds = [*(estimate.exact_match_interval or ()), *(estimate.f1_interval or ())]
        line |= {name: round(bound, 4) for name, bound in zip(_INTERVAL_COLUMNS, bounds, strict=False)}
        line |= {
            name: run.result.get(name) for name in (*_RESULT_COLUMNS, "numerics", "dev_overlap_questions")
        }
    line["paper_exact_match"], line["paper_f1"] = row.paper or (None, None)
    # A finished run's notes are read back as its labels, so they leave out a later job's error.
    errors = [strip_directories(run.error)] if run.status is Status.FAILED else []
    line["notes"] = NOTE_SEPARATOR.join([*errors, *run.notes])
    line["folder"] = f"runs/{run.name}" if run.name else None
    return line


def _format_option(value: Any) -> Any:
    return format_value(value) if isinstance(value, str | tuple) else value
