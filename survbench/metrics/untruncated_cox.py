"""Cox regression of test outcomes that estimates the coefficients of the untruncated cohort.

Predictions need not have proportional hazards. Their coefficient is then an average over time, in
which delayed entry underweights early events. `TruncationWeights` restores their weight.
"""

import numpy as np

from survbench.records import Array
from survbench.stats.cox_fit import maximise_partial_likelihood
from survbench.stats.newton import LikelihoodDerivatives, NewtonResult, maximise_likelihood
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.risk_sets import RiskSets, average_over_ties, compute_likelihood_terms
from survbench.stats.truncation import TruncationWeights


def fit_untruncated_cox(
    columns: Array, sets: RiskSets, truncation: TruncationWeights | None
) -> NewtonResult:
    """Fit standardised `columns` (columns, sorted rows). `truncation` is None without entry."""
    if truncation is None:
        return maximise_partial_likelihood(columns, sets)
    factor = truncation.time_weight[sets.order]

    def evaluate_likelihood(coefficients: Array) -> LikelihoodDerivatives:
        log_risk = coefficients @ columns
        likelihood = PartialLikelihood(log_risk, sets)
        terms = compute_likelihood_terms(log_risk - log_risk.max(), likelihood.at_risk, sets)
        return LikelihoodDerivatives(
            np.where(np.isfinite(likelihood.value), factor @ terms, -np.inf),
            likelihood.compute_score(columns, factor),
            likelihood.compute_information(columns, factor),
        )

    return maximise_likelihood(evaluate_likelihood, np.zeros(len(columns)))


def compute_score_influence(
    coefficients: Array,
    columns: Array,
    sets: RiskSets,
    truncation: TruncationWeights | None,
) -> Array:
    """Compute each sorted row's influence (columns, rows) on the score of that fit."""
    likelihood = PartialLikelihood(coefficients @ columns, sets)
    if truncation is None:  # One column at a time bounds the memory on tall test sets.
        return np.vstack([likelihood.compute_score_residuals(column[None]) for column in columns])
    factor = truncation.time_weight[sets.order]
    means = average_over_ties(likelihood.compute_risk_set_means(columns), sets)
    event_terms = np.empty_like(columns)
    event_terms[:, sets.order] = factor * sets.weighted_event * (columns - means)
    indirect = np.array([truncation.compute_influence(terms, 0.0) for terms in event_terms])
    return likelihood.compute_score_residuals(columns, factor) + indirect[:, sets.order]
