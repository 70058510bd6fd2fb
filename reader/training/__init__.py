"""Training: configuration, data, optimization, checkpoints and a run's directory."""
