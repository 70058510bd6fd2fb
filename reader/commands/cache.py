"""`reader cache`: show the size of the cache, or clear it."""

import argparse

from augmentation.cache import (
    clear_converted_models,
    clear_translations,
    list_converted_model_files,
    list_translation_files,
)
from embeddings.cache import FEATURES_FILE, clear_cache
from reader.utils.directories import get_cache_directory, get_cache_max_bytes


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--clear", action="store_true", help="delete them; they are recomputed when needed")


def run_command(arguments: argparse.Namespace) -> None:
    directory = get_cache_directory()
    print(f"{directory} (features are capped at {get_cache_max_bytes() / 1e9:g} GB by $READER_CACHE_GB)")
    files_by_kind = {
        "features": list(directory.glob(FEATURES_FILE)),
        "translations": list_translation_files(directory),
        "converted translators": list_converted_model_files(directory),
    }
    megabytes_by_kind = {
        kind: sum(path.stat().st_size for path in files) / 1e6 for kind, files in files_by_kind.items()
    }
    if arguments.clear:
        clear_cache(directory / FEATURES_FILE)
        clear_translations(directory)
        clear_converted_models(directory)
    for kind, megabytes in megabytes_by_kind.items():
        print(f"{kind}: {megabytes:,.1f} MB{', cleared' if arguments.clear else ''}")
