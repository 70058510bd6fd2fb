"""The stored index: a collection's documents, passages and retrieval arrays in one SQLite file."""
