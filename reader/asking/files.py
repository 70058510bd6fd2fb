"""The import path under which the manual documents `extract_text`."""

from reader.documents.loading import extract_text

__all__ = ["extract_text"]
