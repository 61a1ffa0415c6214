"""Treatment recommendations, propensities and policy values."""
