"""Tensors past 2^31 elements: a small case laid into them, on storage that is mostly absent."""
