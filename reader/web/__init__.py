"""The HTTP API and the page of `reader serve`."""
