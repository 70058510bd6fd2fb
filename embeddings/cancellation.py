"""Cooperative cancellation of inference, which is checked before each batch."""

from collections.abc import Callable
from concurrent.futures import CancelledError
from contextvars import ContextVar

CANCELLATION_CHECK: ContextVar[Callable[[], bool]] = ContextVar("cancellation_check", default=lambda: False)
"""Returns whether the caller no longer needs the result of the current thread's work."""


def raise_if_cancelled() -> None:
    if CANCELLATION_CHECK.get()():
        raise CancelledError
