"""Graphs of several nodes."""
