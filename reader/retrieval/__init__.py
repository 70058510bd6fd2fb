"""Selecting the passages to read for a question."""
