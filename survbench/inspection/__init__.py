"""Partial dependence, nomograms, permutation importance and Shapley values of a fit."""
