"""Findings: saved records, telling bugs apart, triage, and the corpus."""
