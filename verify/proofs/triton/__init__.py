"""Proofs about Triton kernels: the wrapper on symbolic tensors, and each launch on one lane."""
