"""Shrinking a failing case."""

from strideproof.verify.minimize.reducer import Budget, Minimized, minimize

__all__ = ["Budget", "Minimized", "minimize"]
