"""Nested hyperparameter search: each split is tuned on its own training rows."""
