"""Which columns are predictors, and how their cells become numbers or levels."""
