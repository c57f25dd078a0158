"""Generators aimed at the branches of the built-in models."""
