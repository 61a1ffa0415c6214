"""Predictions for new patients from a stored final fit."""
