"""Text to tokens with character offsets, tokens to vectors, and the cache that keeps them."""
