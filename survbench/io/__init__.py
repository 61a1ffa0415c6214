"""Readers that convert each supported file format to a `Table`, for training and prediction."""
