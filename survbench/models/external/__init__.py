"""Estimators of scikit-survival, lifelines and hazardous, scored on survbench's splits."""
