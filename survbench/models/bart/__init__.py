"""The Bayesian sum of trees: prior, moves, likelihoods and the NumPyro kernel."""
