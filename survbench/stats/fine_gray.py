"""Regression on the subdistribution hazard (Fine and Gray 1999), in time linear in the rows.

A row with a competing event at T stays at risk at each later time t, with weight G(t-) / G(T-).
G is the reverse Kaplan-Meier curve, and ties are Breslow's, both as in R's `cmprsk::crr`. With
delayed entry, G(t-) becomes the number at risk over the event-free survival (Geskus 2011).
"""

from functools import partial

import numpy as np

from survbench.data.outcome import CENSORED, EVENT, Outcome
from survbench.errors import FitError
from survbench.records import Array
from survbench.stats.cox_fit import fit_partial_likelihood
from survbench.stats.curves import StepFunction, build_event_table, estimate_kaplan_meier
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.prefix_sums import compute_prefix_sums, sum_suffixes
from survbench.stats.regression import RegressionResult
from survbench.stats.risk_sets import RiskSets, build_risk_sets


def build_subdistribution_risk_sets(outcome: Outcome, cause: int = EVENT) -> RiskSets:
    """Build the risk sets of the status `cause`. `outcome` has no strata or case weights."""
    sets = build_risk_sets(outcome.select_cause(cause), "breslow")
    retention = _estimate_observation_probability(outcome)[sets.order]
    is_competing = ~np.isin(outcome.status[sets.order], (CENSORED, cause))
    return sets._replace(retention=retention, retained_weight=is_competing / retention)


def _estimate_observation_probability(outcome: Outcome) -> Array:
    """Return (rows,), up to a constant factor. Only the values of rows with an event are valid."""
    if outcome.entry is None:
        censoring = estimate_kaplan_meier(outcome.select_cause(CENSORED))
        return censoring.evaluate_left_limit(outcome.time)
    table = build_event_table(outcome)
    survival = table.survival[:-1]
    if not survival.all():
        raise FitError(
            f"every patient at risk at time {table.times[np.argmin(survival) - 1]:g} has an event "
            "before later patients enter, so the subdistribution hazard is not identified. "
            "Set `dataset.landmark` to a later time."
        )
    probability = np.append(table.at_risk / survival, 1.0)
    return StepFunction(table.times, probability).evaluate_left_limit(outcome.time)


def fit_fine_gray(
    x: Array, outcome: Outcome, cause: int = EVENT, *, patient: Array | None = None
) -> RegressionResult:
    """Estimate log subdistribution hazard ratios. The covariance is valid only with `patient`.

    Without delayed entry, that sandwich estimate includes the variance due to estimating G.
    """
    sets = build_subdistribution_risk_sets(outcome, cause)
    if outcome.entry is not None:
        return fit_partial_likelihood(x, sets, patient)
    compute_residuals = partial(_compute_residuals, outcome.take(sets.order), sets)
    return fit_partial_likelihood(x, sets, patient, compute_residuals)


def _compute_residuals(
    sorted_outcome: Outcome, sets: RiskSets, likelihood: PartialLikelihood, columns: Array
) -> Array:
    """Return Fine and Gray's eta + psi (columns, sorted rows)."""
    # Their q(u) sums over the events from u on and the competing events before u, so it factorises.
    hazard = sets.event * sets.retention / likelihood.at_risk
    retained_risk = sets.retained_weight * likelihood.risk
    later_hazard = compute_prefix_sums(hazard)[sets.stop]
    later_means = compute_prefix_sums(hazard * likelihood.compute_risk_set_means(columns))
    sensitivity = later_hazard * sum_suffixes(retained_risk * columns, sets.stop)
    sensitivity -= later_means[:, sets.stop] * sum_suffixes(retained_risk, sets.stop)

    # `sets.stop` is the number of rows at risk of censoring.
    jumps = (sorted_outcome.status == CENSORED) * sensitivity / sets.stop
    time_start = np.searchsorted(-sorted_outcome.time, -sorted_outcome.time)
    censoring_residuals = jumps - sum_suffixes(jumps / sets.stop, time_start)
    return likelihood.compute_score_residuals(columns) + censoring_residuals
