"""Logistic regression from span logits to the probability that a span is correct."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

MIN_LOGIT = -1e3
"""Replaces the minus infinity of an absent span, so that its features are finite."""


def compute_probability(log_odds: float) -> float:
    return float(np.exp(-np.logaddexp(0, -log_odds)))


def compute_log_odds(logits: np.ndarray, log_partitions: np.ndarray) -> np.ndarray:
    """Return the log-odds of spans under the softmax whose denominators are `log_partitions`."""
    log_probability = (logits.clip(min=MIN_LOGIT).astype(np.float64) - log_partitions).clip(max=-1e-6)
    return log_probability - np.log(-np.expm1(log_probability))


def compute_features(logits: np.ndarray, null_logits: np.ndarray, log_partitions: np.ndarray) -> np.ndarray:
    """Return [..., 2]: each span's log-odds in its window, and its margin over "no answer"."""
    return np.stack([compute_log_odds(logits, log_partitions), logits.clip(min=MIN_LOGIT) - null_logits], -1)


def apply_calibration(features: np.ndarray, weights: Sequence[float]) -> np.ndarray:
    """Map [..., F] to log-odds [...]. A matrix product's rounding would depend on the number of spans."""
    return (features * weights).sum(-1)


def fit_calibration(features: np.ndarray, correctness: np.ndarray) -> tuple[float, ...]:
    """Fit a logistic regression from `features` [answers, F] to `correctness` [answers], from 0 to 1.

    The last feature is the constant; the weights of the others are positive.
    """
    inputs, targets = torch.from_numpy(features), torch.from_numpy(correctness)

    def compute_weights(parameters: Tensor) -> Tensor:
        # Positive slopes keep a window's spans in the order of their logits.
        return torch.cat([functional.softplus(parameters[:-1]) + 1e-3, parameters[-1:]])

    parameters = minimize_loss(
        lambda values: functional.binary_cross_entropy_with_logits(inputs @ compute_weights(values), targets),
        features.shape[1],
    )
    return tuple(compute_weights(parameters).tolist())


def minimize_loss(compute_loss: Callable[[Tensor], Tensor], parameter_count: int) -> Tensor:
    """Return the parameters that L-BFGS reaches from zeros."""
    parameters = torch.zeros(parameter_count, dtype=torch.float64, requires_grad=True)
    optimizer = torch.optim.LBFGS([parameters], max_iter=200, line_search_fn="strong_wolfe")

    def compute_gradient() -> Tensor:
        optimizer.zero_grad()
        loss = compute_loss(parameters)
        loss.backward()
        return loss

    optimizer.step(compute_gradient)
    return parameters.detach()
