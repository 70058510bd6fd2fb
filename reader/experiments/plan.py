"""A table's experiments, as read from TOML."""

import itertools
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator, Mapping
from copy import replace
from dataclasses import dataclass, field, fields
from typing import Any, get_args, get_origin

from embeddings.errors import InputError
from reader.training.config import OPTION_TYPES
from reader.utils.arguments import (
    ArgumentParser,
    add_option_flags,
    format_flag,
    format_type,
    get_given_options,
)

type Options = Mapping[str, Any]
"""Values of `reader train` flags, by the name of their option. A plan writes them as a command line."""

_OPTIONS_ALLOWING_EMPTY = ("layer", "transform", "columns")


@dataclass(frozen=True, kw_only=True)
class Row:
    """One experiment, run once for each seed."""

    number: int
    label: str
    flags: Options = field(default_factory=dict)
    """The options that define the row. The command line cannot change them."""
    defaults: Options = field(default_factory=dict)
    paper: list[float] = field(default_factory=list)
    """The published exact match and F1."""
    repaired: list[float] = field(default_factory=list)
    """The same for the paper's own predictions, after an error in its answers is corrected."""
    against: int | None = None
    """The number of the control row."""
    second_stage: bool = True
    """In a plan with two stages, false scores the first stage unchanged."""
    first_stage_flags: Options = field(default_factory=dict)
    first_stage_extra_epochs: int = 0


@dataclass(frozen=True, kw_only=True)
class Plan:
    """The rows of one table, and what they share."""

    name: str
    title: str = ""
    rows: list[Row]
    seeds: list[int] = field(default_factory=lambda: [0, 1, 2])
    plugins: list[str] = field(default_factory=list)
    defaults: Options = field(default_factory=dict)
    first_stage: Options | None = None
    """If given, every row continues from a run with these defaults."""
    extra_sets: list[str] = field(default_factory=list)
    """More data to score each run on."""
    reworded_questions: int = 0
    """The number of dev questions to reword, as one more such set."""
    published: Options = field(default_factory=dict)
    """More of a paper's options. They are not applied, but a run that differs is labelled."""
    published_glove_dim: int | None = None
    transform_notes: dict[str, str] = field(default_factory=dict)
    """A note for the rows that use each transform."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w[\w.-]*", self.name) or self.name.lower() == "results":
            raise InputError(f"a table cannot be named {self.name!r}; use letters, digits and hyphens")
        if not self.rows or not self.seeds:
            raise InputError(f"there are no {'seeds' if self.rows else 'rows'}; add at least one")
        for row in self.rows:
            if row.against is not None:
                self.get_row(row.against)
            is_staged = row.first_stage_flags or row.first_stage_extra_epochs or not row.second_stage
            if is_staged and self.first_stage is None:
                raise InputError(f"row {row.number} concerns a first stage; give the plan a first_stage")
            if any(len(figures) not in (0, 2) for figures in (row.paper, row.repaired)):
                raise InputError(f"row {row.number} has the wrong number of figures; give [exact match, F1]")

    def get_row(self, number: int) -> Row:
        if not 1 <= number <= len(self.rows):
            raise InputError(f"{self.name} has no row {number}; choose from 1 to {len(self.rows)}")
        return self.rows[number - 1]


def parse_plan(content: bytes, source: str, default_name: str = "table") -> Plan:
    try:
        table = tomllib.loads(content.decode("utf-8-sig"))
        grid = _check_type("grid", table.pop("grid", {}), dict[str, list])
        entries = _check_type("rows", table.pop("rows", [{"label": ""}] if grid else []), list[dict])
        if not all("label" in entry for entry in entries):
            raise InputError("a row has no label; give it one")
        rows = [Row(**_parse_fields(Row, entry), number=number) for number, entry in enumerate(entries, 1)]
        values: dict[str, Any] = {"name": default_name} | _parse_fields(Plan, table)
        plan = Plan(**values, rows=rows)  # Validates the rows under the numbers that the file gives them.
        return replace(plan, rows=list(_expand_grid(rows, grid))) if grid else plan
    except (InputError, tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{source} is not a valid plan: {error}") from None


def format_arguments(options: Options) -> list[str]:
    """Return the command-line arguments that set `options`."""
    arguments = []
    for name, value in options.items():
        if isinstance(value, bool):
            arguments.append(format_flag(name if value else f"no_{name}"))
        elif value not in ((), []):
            arguments += [format_flag(name), *map(str, value if isinstance(value, tuple | list) else [value])]
    return arguments


def _expand_grid(rows: list[Row], grid: dict[str, list[Any]]) -> Iterator[Row]:
    """Repeat each row for every combination of values.

    The control is the same combination of the row's own control, or else the row's first combination.
    """
    if invalid := [
        name for name, values in grid.items() if [] in values and name not in _OPTIONS_ALLOWING_EMPTY
    ]:
        raise InputError(
            f"the grid gives {invalid[0]} an empty list; only {', '.join(_OPTIONS_ALLOWING_EMPTY)} take one"
        )
    combinations = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    for row, (index, combination) in itertools.product(rows, enumerate(combinations)):
        if row.paper or row.repaired:
            raise InputError(f"the grid would repeat the published figures of row {row.number}; remove one")
        options = dict(_parse_options(format_arguments(combination)))
        # No flag gives an empty list.
        options |= {name: () for name, value in combination.items() if value == []}
        if repeated := options.keys() & row.flags.keys():
            raise InputError(f"both the grid and row {row.number} set {min(repeated)}; remove one")
        first_number = (row.number - 1) * len(combinations) + 1
        control = (row.against - 1) * len(combinations) + index + 1 if row.against else first_number
        parts = [f"{name} {_format_grid_value(value)}" for name, value in combination.items()]
        yield replace(
            row,
            number=first_number + index,
            label=", ".join(filter(None, [row.label, *parts])),
            flags={**row.flags, **options},
            against=None if control == first_number + index else control,
        )


def _format_grid_value(value: Any) -> str:
    if isinstance(value, list):
        return " ".join(map(str, value)) or "none"
    return str(value).lower() if isinstance(value, bool) else str(value)


def _parse_fields(record_type: type, table: dict[str, Any]) -> dict[str, Any]:
    types = {member.name: member.type for member in fields(record_type) if member.name != "number"}
    values = {}
    for key, value in table.items():
        if key not in types:
            raise InputError(f"unknown key {key!r}; choose from {', '.join(types)}")
        if types[key] in (Options, Options | None):
            values[key] = _parse_options(_split_arguments(_check_type(key, value, str)))
        else:
            values[key] = _check_type(key, value, types[key])
    return values


def _check_type(key: str, value: Any, annotation: Any) -> Any:
    container = get_origin(annotation) if get_origin(annotation) in (list, dict) else None
    expected = int | float if annotation is float else container or annotation
    if not isinstance(value, expected) or (isinstance(value, bool) and annotation is not bool):
        raise InputError(f"{key} has the value {value!r}; give one of type {format_type(annotation)}")
    if isinstance(value, list | dict) and get_args(annotation):
        for item in value.values() if isinstance(value, dict) else value:
            _check_type(key, item, get_args(annotation)[-1])
    return value


def _split_arguments(text: str) -> list[str]:
    lexer = shlex.shlex(text, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    if sys.platform == "win32":  # A backslash separates directories there.
        lexer.escape = ""
    try:
        return list(lexer)
    except ValueError as error:
        raise InputError(f"{text!r}: {str(error).lower()}; quote the flags as for a shell") from None


def _parse_options(arguments: list[str]) -> Options:
    parser = ArgumentParser(prog="reader train", add_help=False, allow_abbrev=False)
    add_option_flags(parser, *OPTION_TYPES)
    options = get_given_options(parser.parse_args(arguments), *OPTION_TYPES)
    if "seed" in options:
        raise InputError("every row runs with each seed; replace --seed with the plan's seeds")
    return options
