"""Synonym replacement and backtranslation, on plain text and character spans."""
