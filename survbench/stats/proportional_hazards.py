"""The score test of proportional hazards (Grambsch and Therneau 1994), as in R's `cox.zph`."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import EVENT, Outcome
from survbench.records import Array
from survbench.stats.curves import estimate_kaplan_meier
from survbench.stats.partial_likelihood import PartialLikelihood
from survbench.stats.regression import RegressionResult, compute_chi_square, sum_by_patient
from survbench.stats.risk_sets import RiskSets
from survbench.stats.standardise import standardise_columns


class TrendScore(NamedTuple):
    """The score for a time trend in each coefficient. It is 0 where no test is possible."""

    score: Array
    """(columns,)."""
    variance: Array
    """(columns, columns), given that the constant coefficients are estimated."""

    def compute_chi_square(self, indices: Array) -> tuple[float, int]:
        """Return the joint statistic of the columns `indices`, and its degrees of freedom."""
        return compute_chi_square(self.score[indices], self.variance[np.ix_(indices, indices)])


def compute_trend_score(
    fit: RegressionResult, x: Array, outcome: Outcome, sets: RiskSets, patient: Array | None = None
) -> TrendScore:
    """Score each coefficient's trend in 1 - Kaplan-Meier survival, which ignores weights as R does.

    With `patient` (rows,), the variance is the cluster-robust one. Weighted risk sets need it,
    because the information grows with the scale of the weights.
    """
    trend = TrendScore(np.zeros(x.shape[1]), np.zeros((x.shape[1], x.shape[1])))
    tested_indices = np.flatnonzero(fit.estimable & ~fit.unbounded)
    if not len(tested_indices):
        return trend
    likelihood = PartialLikelihood((x @ fit.coefficients)[sets.order], sets)
    columns = standardise_columns(x[np.ix_(sets.order, tested_indices)]).values
    curve = estimate_kaplan_meier(replace(outcome.select_cause(EVENT), weight=None))
    transformed_time = 1 - curve.evaluate_left_limit(outcome.time[sets.order])
    transformed_time -= np.average(transformed_time, weights=sets.event)

    cross_information = likelihood.compute_information(columns, transformed_time)
    projection = np.linalg.lstsq(likelihood.compute_information(columns), cross_information)[0]
    if patient is None:
        variance = likelihood.compute_information(columns, transformed_time**2)
        variance -= cross_information @ projection
    else:
        residuals = likelihood.compute_score_residuals(columns, transformed_time)
        residuals -= projection.T @ likelihood.compute_score_residuals(columns)
        patient_scores = sum_by_patient(residuals, patient[sets.order])
        variance = patient_scores.T @ patient_scores
    trend.score[tested_indices] = likelihood.compute_score(columns, transformed_time)
    trend.variance[np.ix_(tested_indices, tested_indices)] = variance
    return trend
