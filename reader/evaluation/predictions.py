"""Files of predicted answers: SQuAD's JSON, JSON Lines, and the RobustQA leaderboard's CSV."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from embeddings.errors import InputError, MissingFileError
from reader.data.columns import normalize_name
from reader.utils.filesystem import write_text
from reader.utils.spreadsheets import format_csv, read_csv_rows, sniff_csv_header, unescape_formula

PREDICTION_SUFFIXES = (".json", ".jsonl", ".csv")
_FIELD_ALIASES = {"Id": ("qid", "id"), "Predicted": ("answer", "predicted", "prediction", "predictiontext")}


def get_predictions_format(path: Path) -> str:
    if path.suffix.lower() not in PREDICTION_SUFFIXES:
        raise InputError(
            f"{path}: unknown predictions format; end the name with {', '.join(PREDICTION_SUFFIXES)}"
        )
    return path.suffix.lower()


def write_predictions(path: Path, predictions: Mapping[str, str]) -> None:
    match get_predictions_format(path):
        case ".json":
            text = json.dumps(dict(predictions), indent=0) + "\n"
        case ".jsonl":
            text = "".join(json.dumps({"qid": qid, "answer": predictions[qid]}) + "\n" for qid in predictions)
        case _:
            text = format_csv([("Id", "Predicted"), *predictions.items()])
    write_text(path, text)


def read_predictions(path: Path) -> dict[str, str]:
    """Return each id's answer, with "" for an abstention."""
    read_pairs = {".json": _read_json_pairs, ".jsonl": _read_jsonl_pairs, ".csv": _read_csv_pairs}[
        get_predictions_format(path)
    ]
    predictions: dict[str, str] = {}
    try:
        for qid, answer in read_pairs(path.read_bytes().decode("utf-8-sig")):
            text = "" if answer is None else answer
            if not isinstance(qid, str) or not isinstance(text, str):
                raise InputError(f"the entry for {qid!r:.60} is not text; give one answer text for each id")
            if predictions.setdefault(qid, text) != text:
                raise InputError(f"id {qid!r:.60} has two different answers; keep one")
    except FileNotFoundError:
        raise MissingFileError(f"{path}: no such file of predictions; check the path") from None
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: byte {error.start} is not UTF-8; save the file as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: the JSON is nested too deeply; give one answer text for each id") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    if not predictions:
        raise InputError(f"{path}: holds no predictions; write it again")
    return predictions


def _read_json_pairs(text: str) -> Iterator[tuple[Any, Any]]:
    content = _parse_json(text, first_line=1)
    if isinstance(content, dict):
        yield from content.items()
    elif isinstance(content, list):
        yield from (_extract_pair(record, f"item {number}") for number, record in enumerate(content, 1))
    else:
        raise InputError('expected an object such as {"id": "answer text"}')


def _read_jsonl_pairs(text: str) -> Iterator[tuple[Any, Any]]:
    # Not splitlines(), which also splits at separators that JSON allows inside a string.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            yield _extract_pair(_parse_json(line, first_line=number), f"line {number}")


def _read_csv_pairs(text: str) -> Iterator[tuple[Any, Any]]:
    header = sniff_csv_header(text, _list_missing_fields)
    if missing := _list_missing_fields(header.cells):
        raise InputError(f"line {header.line}: no {' or '.join(missing)} column; name them Id and Predicted")
    for row in read_csv_rows(text, header):
        if [cell.lstrip("\ufeff") for cell in row.cells] != header.cells:  # Concatenated files repeat it.
            record = dict(zip(header.cells, map(unescape_formula, row.cells), strict=True))
            yield _extract_pair(record, f"line {row.line}")


def _list_missing_fields(names: list[str]) -> list[str]:
    return [
        field
        for field, aliases in _FIELD_ALIASES.items()
        if not set(aliases) & set(map(normalize_name, names))
    ]


def _parse_json(text: str, first_line: int) -> Any:
    try:
        return json.loads(text, parse_int=str, parse_float=str)  # An id of 7 or an answer of 3.50 is text.
    except json.JSONDecodeError as error:
        location = f"line {first_line + error.lineno - 1}, column {error.colno}"
        raise InputError(
            f"{location} is not valid JSON ({error.msg}); check that the file is complete"
        ) from None


def _extract_pair(record: Any, location: str) -> tuple[Any, Any]:
    fields = {normalize_name(key): record[key] for key in record} if isinstance(record, dict) else {}
    qids, answers = ([fields[key] for key in aliases if key in fields] for aliases in _FIELD_ALIASES.values())
    if not qids or not answers:
        raise InputError(f"{location} lacks an id or an answer; name them qid and answer")
    return qids[0], answers[0]
