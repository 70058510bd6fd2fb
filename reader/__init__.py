"""Extractive question answering with a BiLSTM reader over pluggable embeddings."""

# Lazy, so that a command which needs no model does not wait for torch.
lazy from embeddings.base import Embedding
lazy from embeddings.errors import InputError
lazy from embeddings.registry import register_embedding
lazy from reader.asking.api import Reader
lazy from reader.asking.documents import Documents
lazy from reader.asking.pipeline import pipeline
lazy from reader.data.schema import Example
lazy from reader.evaluation.api import evaluate_reader
lazy from reader.inference.answers import Answer
lazy from reader.training.api import train_reader
lazy from reader.variants.registry import register_transform

__all__ = [
    "Answer",
    "Documents",
    "Embedding",
    "Example",
    "InputError",
    "Reader",
    "evaluate_reader",
    "pipeline",
    "register_embedding",
    "register_transform",
    "train_reader",
]
