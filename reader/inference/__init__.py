"""Questions and passages to scored spans."""
