"""Checks that the tree sampler is valid MCMC. The tests run short versions of them."""
