"""Combining the examples of several files, so that no score depends on the order of the files."""

import copy
from collections.abc import Mapping, Sequence
from itertools import chain

from reader.data.repair import IdAllocator, hash_question
from reader.data.schema import Cause, Diagnostic, Example

_ID_HASH_LENGTH = 8


def merge_files(
    examples_by_file: Mapping[str, Sequence[Example]], diagnostics: list[Diagnostic]
) -> list[Example]:
    """Concatenate the files' examples with unique ids, and without exact duplicates.

    An id that names different questions gets a hash of its question in every file, so that a stored
    prediction can never be scored against the wrong one. Equal questions get equal predictions, so
    among those the order does not matter, and the later ones are numbered.
    """
    if len(examples_by_file) == 1:
        return list(*examples_by_file.values())
    all_examples = list(chain.from_iterable(examples_by_file.values()))
    colliding_ids = _find_colliding_ids(all_examples)
    allocator = IdAllocator(example.id for example in all_examples)
    merged: list[Example] = []
    final_id_by_example: dict[Example, str] = {}
    file_by_question: dict[tuple[str, str], str] = {}
    for file, examples in examples_by_file.items():
        hashed_ids = {example.id: _hash_id(example) for example in examples if example.id in colliding_ids}
        diagnostics += [
            Diagnostic(file, new, Cause.ID_COLLISION, f"was {old}") for old, new in hashed_ids.items()
        ]
        unique_examples, numbered_ids = [], {}
        for example in _rename_examples(examples, hashed_ids):
            first_file = file_by_question.setdefault((example.question, example.context), file)
            if final_id := final_id_by_example.get(example):
                diagnostics.append(Diagnostic(file, final_id, Cause.DUPLICATE, first_file))
            else:
                unique_examples.append(example)
                final_id = final_id_by_example[example] = allocator.allocate_id(example.id)
                if first_file != file:
                    diagnostics.append(Diagnostic(file, final_id, Cause.REPEATED_QUESTION, first_file))
            if final_id != example.id:
                numbered_ids[example.id] = final_id
        merged += _rename_examples(unique_examples, numbered_ids)
    return merged


def _find_colliding_ids(examples: Sequence[Example]) -> set[str]:
    contents: dict[str, tuple[str, str]] = {}
    return {
        example.id
        for example in examples
        if contents.setdefault(example.id, content := (example.question, example.context)) != content
    }


def _hash_id(example: Example) -> str:
    return f"{example.id}-{hash_question(example.question, example.context)[:_ID_HASH_LENGTH]}"


def _rename_examples(examples: Sequence[Example], new_ids: Mapping[str, str]) -> list[Example]:
    """Apply `new_ids` to the ids, and to the variants' references to them."""
    return [
        copy.replace(
            example,
            id=new_ids.get(example.id, example.id),
            original=new_ids.get(example.original or "", example.original),
        )
        if example.id in new_ids or example.original in new_ids
        else example
        for example in examples
    ]
