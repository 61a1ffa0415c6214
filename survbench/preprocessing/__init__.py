"""Imputation, encoding, scaling, screening and metagenes, fitted on training rows."""
