"""One parser for each file format, from bytes to a `Document` without a name.

A parser never opens a URL or another file. Its `InputError` and its warnings are predicates, such as "is
empty; ...", which `reader.documents.loading` prefixes with the file's name.
"""
