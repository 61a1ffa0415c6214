"""Metrics, model comparisons and treatment policy values, computed from stored predictions."""
