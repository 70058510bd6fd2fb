"""File, flag and process utilities with no dependency on the rest of `reader`."""
