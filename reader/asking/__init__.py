"""Asking questions of documents: passages, retrieval and the public API."""
