"""Runs the models' kernels, as they are, on arrays that stand for every lane and index value."""
