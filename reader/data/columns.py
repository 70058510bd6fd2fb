"""Column names and JSON keys to fields: shared aliases, annotation tools' names, and the user's own."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from embeddings.errors import InputError

type Columns = Sequence[str] | Mapping[str, str]
"""`field=NAME` strings, or a mapping from field to NAME."""

FIELD_ALIASES = {
    "question": ("questions", "question_text", "query"),
    "context": ("contexts", "passage", "paragraph"),
    "answers": ("answer", "answer_text", "answers_text"),
    "answer_start": ("start", "answers_answer_start"),
    "qid": ("question_id",),
    "is_impossible": ("impossible", "unanswerable"),
    "detected_answers": (),
}
_MAX_LISTED_NAMES = 20
MAPPABLE_FIELDS = ("question", "context", "answer", "answer_start", "id", "is_impossible", "title")
_FIELD_BY_ALIAS = {
    alias.replace("_", ""): field for field, aliases in FIELD_ALIASES.items() for alias in (field, *aliases)
}


@lru_cache(maxsize=1024)
def normalize_name(name: str) -> str:
    """Remove the case, spaces and punctuation of a name, unless it is only punctuation, like `#`."""
    return re.sub(r"[\W_]+", "", name).casefold() or name.strip()


def get_field_name(name: str) -> str:
    """Return the one field name for `Answer Start`, `answerStart`, `answer_start` and `start`."""
    normalized = normalize_name(name)
    return _FIELD_BY_ALIAS.get(normalized, normalized)


class Layout(NamedTuple):
    """The fields that a header's columns or a JSON object's keys resolve to."""

    fields: tuple[str, ...]
    """The field of each name; "" for one that a mapped column displaces."""
    is_annotation: bool
    """The names are an annotation tool's, which exports a row for each annotation of a question."""


class FieldResolver:
    """Resolves names to fields under the user's `columns`, and tracks which of those occurred."""

    def __init__(self, columns: Columns = ()) -> None:
        if isinstance(columns, Mapping):
            columns = [f"{field}={name}" for field, name in columns.items()]
        self.mappings = [columns] if isinstance(columns, str) else list(columns)
        """`columns` as field=NAME strings."""
        self.unused_mappings: dict[str, str] = {}
        self._field_by_name: dict[str, str] = {}
        self._layouts: dict[tuple[tuple[str, ...], bool], Layout] = {}
        for mapping in self.mappings:
            name, field = _parse_mapping(mapping)
            if name in self._field_by_name or field in self._field_by_name.values():
                raise InputError(f"`columns` repeats the field or the name of {mapping!r}; give each once")
            self._field_by_name[name], self.unused_mappings[name] = field, mapping

    def get_field(self, name: str) -> str:
        return self._field_by_name.get(normalize_name(name)) or get_field_name(name)

    def resolve_layout(self, names: Iterable[str], *, inherits_context: bool = False) -> Layout:
        key = (tuple(names), inherits_context)
        if key not in self._layouts:
            self._layouts[key] = self._build_layout(*key)
        return self._layouts[key]

    def _build_layout(self, names: tuple[str, ...], inherits_context: bool) -> Layout:
        normalized = list(map(normalize_name, names))
        mapped = [self._field_by_name.get(name) for name in normalized]
        for name in normalized:
            self.unused_mappings.pop(name, None)
        fields = [
            field or ("" if get_field_name(name) in mapped else get_field_name(name))
            for name, field in zip(names, mapped, strict=True)
        ]
        aliases = {} if inherits_context or "question" not in fields else _find_tool_aliases(fields)
        return Layout(tuple(aliases.get(field, field) for field in fields), is_annotation=bool(aliases))


def select_fields(row: Mapping[str, Any], fields: Sequence[str]) -> dict[str, Any]:
    """Return `row` keyed by `fields`, one for each key. A key spelled as its field wins over an alias."""
    selected = dict(zip(fields, row.values(), strict=True))
    if len(selected) < len(row):
        selected |= {key: row[key] for key, field in zip(row, fields, strict=True) if key == field}
    return selected


def describe_missing_fields(missing: Sequence[str], names: Iterable[str], noun: str) -> str:
    """Return the error message for a header or an object whose `names` lack the `missing` fields."""
    listed = [repr(name[:40]) for name in names if name.strip()]
    if len(listed) > _MAX_LISTED_NAMES:
        listed[_MAX_LISTED_NAMES:] = ["..."]
    return (
        f"no {' or '.join(missing)} {noun} among {', '.join(listed) or 'none'}; add it, "
        f"or give `columns` {' '.join(f'{field}=NAME' for field in missing)}"
    )


def _parse_mapping(mapping: str) -> tuple[str, str]:
    """Return the normalized name and the field of `field=NAME`."""
    alias, _, name = mapping.partition("=")
    field = get_field_name(alias)
    field = "qid" if field == "id" else field  # A record prefers qid to id, and the user's choice must win.
    if not normalize_name(name) or field not in ("qid", *map(get_field_name, MAPPABLE_FIELDS)):
        raise InputError(
            f"`columns` has {mapping!r}; give field=NAME, where field is one of {', '.join(MAPPABLE_FIELDS)}"
        )
    return normalize_name(name), field


def _find_tool_aliases(fields: Sequence[str]) -> dict[str, str]:
    """Return the fields that annotation tools' generic names stand for in a row with these `fields`."""
    if "text" in fields and "answer_start" in fields and "answers" not in fields:  # Haystack
        return {"text": "answers"}
    if "context" in fields:
        return {}
    # Label Studio and doccano, whose older releases wrote `data` and `annotations`.
    aliases = {}
    for field, names in (
        ("context", ("text", "data")),
        ("answers", ("label", "labels", "entities", "annotations")),
    ):
        if field not in fields and (name := next((name for name in names if name in fields), None)):
            aliases[name] = field
    return aliases
