"""Gradient-boosted trees for a hazard that depends on time."""
