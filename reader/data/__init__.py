"""Files and dataset names to examples, and back."""
