"""Training examples to augmented variants of them."""
