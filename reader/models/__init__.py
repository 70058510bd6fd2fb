"""Networks, their inputs, configuration and serialization."""
