"""Metrics, confidence intervals, error analysis and the HTML report. Does not import torch."""
