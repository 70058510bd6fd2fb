"""Options: dataclass fields that are both keyword arguments and command-line flags."""

import argparse
import dataclasses
from collections.abc import Iterator
from types import NoneType, UnionType
from typing import Any, Literal, NoReturn, get_args, get_origin

from embeddings.errors import InputError


class ArgumentParser(argparse.ArgumentParser):
    """Raises `InputError` for an invalid flag, so that it is reported in one line like other bad input."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def define_option(
    default: Any,
    description: str,
    metavar: str | None = None,
    *,
    group: str = "options",
    limits: tuple[float, float] | None = None,
) -> Any:
    """Return a dataclass field with its `--help` text and group, and its inclusive `limits`."""
    metadata = {"help": description, "metavar": metavar, "group": group, "limits": limits}
    return dataclasses.field(default=default, metadata=metadata)


def iterate_options(*config_types: type) -> Iterator[dataclasses.Field[Any]]:
    return (field for cls in config_types for field in dataclasses.fields(cls) if field.metadata)


def check_options(config: Any) -> None:
    """Refuse an option of the dataclass instance `config` that is outside its type, choices or limits."""
    for field in iterate_options(type(config)):
        value, annotation = getattr(config, field.name), _strip_optional(field.type)
        if value is None and annotation is not field.type:
            continue
        if get_origin(annotation) is not tuple:
            _check_value(field, annotation, value)
            continue
        if not isinstance(value, tuple | list):
            raise InputError(f"`{field.name}` is {value!r}; give a list")
        for item in value:
            _check_value(field, get_args(annotation)[0], item)


def _check_value(field: dataclasses.Field[Any], annotation: Any, value: Any) -> None:
    if get_origin(annotation) is Literal:
        if value not in get_args(annotation):
            raise InputError(f"`{field.name}` is {value!r}; choose from {', '.join(get_args(annotation))}")
    elif not isinstance(value, int | float if annotation is float else annotation):
        raise InputError(f"`{field.name}` is {value!r}; give a value of type {format_type(annotation)}")
    elif (limits := field.metadata["limits"]) and not limits[0] <= value <= limits[1]:
        raise InputError(f"`{field.name}` is {value}; choose a value from {limits[0]:,} to {limits[1]:,}")


def format_type(annotation: Any) -> str:
    """Return the name of a type, or of each member of a union except None."""
    members = get_args(annotation) if isinstance(annotation, UnionType) else [annotation]
    return " or ".join(member.__name__ for member in members if member is not NoneType)


def format_flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def add_option_flags(parser: argparse.ArgumentParser, *config_types: type) -> None:
    """Add a flag for each option. A flag that is not given stays absent, so that a preset can fill it."""
    groups: dict[str, Any] = {"options": parser}
    for field in iterate_options(*config_types):
        default = " ".join(field.default) if isinstance(field.default, tuple) else field.default
        suffix = "" if default in (None, "") or default is False else f" (default: {default})"
        keywords = _get_argparse_keywords(_strip_optional(field.type))
        if field.metadata["metavar"]:
            keywords["metavar"] = field.metadata["metavar"]
        if (title := field.metadata["group"]) not in groups:
            groups[title] = parser.add_argument_group(title)
        description = (field.metadata["help"] + suffix).replace("%", "%%")
        groups[title].add_argument(
            format_flag(field.name), default=argparse.SUPPRESS, help=description, **keywords
        )


def get_given_options(arguments: argparse.Namespace, *config_types: type) -> dict[str, Any]:
    """Return the options that the command line named."""
    names = {field.name for field in iterate_options(*config_types)}
    return {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in vars(arguments).items()
        if name in names
    }


def _strip_optional(annotation: Any) -> Any:
    is_optional = isinstance(annotation, UnionType) and NoneType in get_args(annotation)
    return get_args(annotation)[0] if is_optional else annotation


def _get_argparse_keywords(annotation: Any) -> dict[str, Any]:
    if annotation is bool:
        return {"action": argparse.BooleanOptionalAction}
    if get_origin(annotation) is Literal:
        return {"choices": get_args(annotation)}
    if get_origin(annotation) is tuple:
        item_type = get_args(annotation)[0]
        return {"nargs": "+", "type": int if item_type is int else str}
    return {"type": annotation}
