"""Lasso, ridge and boosted Cox regularisation paths, and their cross-validation."""
