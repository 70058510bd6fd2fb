"""Frozen transformer encoders: token ids to hidden states."""
