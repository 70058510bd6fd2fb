"""Importing the modules that register users' embeddings and transforms."""

import argparse
import importlib
import importlib.util
import sys
from collections.abc import Iterable
from os import PathLike
from pathlib import Path

from embeddings.errors import InputError, MissingFileError


def add_plugin_flag(parser: argparse.ArgumentParser) -> None:
    """The dispatcher imports the plug-ins before it runs the command."""
    parser.add_argument(
        "--plugin",
        nargs="+",
        action="extend",
        default=[],
        metavar="MODULE",
        help="modules or .py files to import, which register embeddings or transforms",
    )


def load_plugins(plugins: Iterable[str | PathLike[str]]) -> None:
    """Import each `.py` file or module once. A module may be in the working directory."""
    for plugin in map(str, plugins):
        if plugin.endswith(".py"):
            _import_file(Path(plugin))
        elif not all(part.isidentifier() for part in plugin.split(".")):
            raise InputError(f"`plugin` is {plugin!r}; give a module's name or a .py file")
        else:
            _import_module(plugin)


def _import_module(name: str) -> None:
    directory = str(Path.cwd())
    if is_appended := directory not in sys.path:
        sys.path.append(directory)
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):  # One of the plug-in's own imports failed.
            raise
        raise InputError(f"`plugin` {name} cannot be imported; install it, or give its .py file") from error
    finally:
        if is_appended:
            sys.path.remove(directory)


def _import_file(path: Path) -> None:
    if not path.is_file():
        raise MissingFileError(f"`plugin` {path} is not a file; check the path")
    module_name = f"reader_plugin:{path.resolve()}"
    if module_name in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(module_name, path.resolve())
    assert spec and spec.loader
    sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
    try:
        spec.loader.exec_module(module)
    except BaseException:
        del sys.modules[module_name]
        raise
