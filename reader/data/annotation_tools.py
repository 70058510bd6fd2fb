"""Annotation tools' nested exports to flat rows. `columns` has the names that their flat exports use."""

import reprlib
from collections.abc import Iterator
from typing import Any

from embeddings.errors import InputError
from reader.data.columns import FieldResolver


def flatten_export(node: dict[str, Any], resolver: FieldResolver, location: str) -> dict[str, Any]:
    """Return `node` as a flat row if it is a Label Studio task or a doccano example, else unchanged."""
    match node:
        case {"task": {"data": dict()} as task, "result": _}:
            # Label Studio's storage has one file per annotation.
            return _flatten_task(task, [node], resolver, location)
        case {"data": dict(data)} if _has_question(data, resolver):
            return _flatten_task(node, node.get("annotations", node.get("completions")), resolver, location)
        case {"meta": dict(metadata)} | {"metadata": dict(metadata)} if not _has_question(node, resolver):
            # Older doccano releases nest the imported fields.
            return metadata | node if _has_question(metadata, resolver) else node
    return node


def _has_question(node: dict[str, Any], resolver: FieldResolver) -> bool:
    return any(resolver.get_field(key) == "question" for key in node)


def _flatten_task(
    task: dict[str, Any], annotations: Any, resolver: FieldResolver, location: str
) -> dict[str, Any]:
    """Return a Label Studio task's data with its annotations' answers, but no predictions or drafts."""
    row = {"id": task.get("id")} | task["data"]
    results = list(_iterate_results(annotations or [], location))
    # A template may have other controls, such as one for evidence, beside the answer's.
    controls = resolver.resolve_layout(str(result.get("from_name")) for result in results).fields
    answer_results = [
        result for result, control in zip(results, controls, strict=True) if control == "answers"
    ]
    values = [
        result["value"] for result in answer_results or results if {"text", "start"} & result["value"].keys()
    ]
    if annotations is None:
        return row
    # The annotations replace any answer that was imported with the task.
    row = {
        key: value for key, value in row.items() if resolver.get_field(key) not in ("answers", "answer_start")
    }
    return row | {str(answer_results[0]["from_name"]) if answer_results else "answers": values}


def _iterate_results(annotations: Any, location: str) -> Iterator[dict[str, Any]]:
    for annotation in annotations if isinstance(annotations, list) else [annotations]:
        match annotation:
            case {"was_cancelled": True} | {"skipped": True} | {"result": None}:
                continue
            case {"result": list(results)}:
                # A relation has no value.
                yield from (
                    item for item in results if isinstance(item, dict) and isinstance(item.get("value"), dict)
                )
            case _:
                raise InputError(
                    f"{location}: the annotation {reprlib.repr(annotation)} has no 'result' list; "
                    "export the project from Label Studio as JSON"
                )
