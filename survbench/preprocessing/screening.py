"""Ranking of genes by univariable survival regressions, which are fitted in batches."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from survbench.config.preprocessing import LikelihoodFamily
from survbench.data.outcome import Outcome
from survbench.records import Array
from survbench.stats.blocks import iter_block_slices
from survbench.stats.parametric_fit import fit_parametric
from survbench.stats.risk_sets import (
    build_risk_sets,
)
from survbench.stats.univariable_cox import compute_univariable_ratios


def rank_genes(blocks: Iterable[Array], outcome: Outcome, family: LikelihoodFamily) -> Array:
    """Return the indices of the columns of `blocks`, each (rows, genes), strongest first."""
    ratios = [compute_likelihood_ratios(x, outcome, family) for x in blocks]
    return np.argsort(-np.concatenate(ratios), kind="stable")


def compute_likelihood_ratios(
    x: Array, outcome: Outcome, family: LikelihoodFamily = "cox"
) -> Array:
    """Compute the likelihood-ratio statistic (genes,) of each column of `x` (rows, genes).

    Unlike the Wald statistic, it does not tend to 0 when a gene separates the outcomes. Under
    case weights it is valid only as a ranking. The parametric families ignore strata and weights.
    """
    ratios = np.zeros(x.shape[1])
    if not outcome.event.any():
        return ratios
    if family == "cox":
        if outcome.weight is not None:
            # The convergence tolerance assumes weights near 1.
            outcome = replace(outcome, weight=outcome.weight / outcome.weight.mean())
        ratios = compute_univariable_ratios(x, build_risk_sets(outcome))
    else:
        null_log_likelihood = fit_parametric(x[:, :0], outcome, family).log_likelihood
        for block in iter_block_slices(x.shape[1], len(x)):
            fits = fit_parametric(x[:, block].T[..., None], outcome, family)
            ratios[block] = 2 * (fits.log_likelihood - null_log_likelihood)
    return np.maximum(ratios, 0.0)
