"""Parsing users' files into text, blocks and passages. Imports no torch."""
