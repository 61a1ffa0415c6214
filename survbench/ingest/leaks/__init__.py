"""Detection of predictor columns that derive from the outcome."""
