"""Accuracy of predictions against the true risk of a simulated cohort."""

from collections.abc import Sequence

import numpy as np

from survbench.evaluation.estimates import estimate_metric, score_splits
from survbench.evaluation.held_out import HeldOutSets
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.registry import C_INDEX
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.store.evaluation import MetricValue, TrueRiskAccuracy


def estimate_ceiling(true_risk: Array, test_sets: HeldOutSets) -> MetricValue:
    """Estimate Harrell's C of the true risk on the test sets: the best expected C of any model."""
    rows_by_split = enumerate(test_sets.test_indices)
    truth = {
        split: HeldOutPredictions.from_prediction(
            test_sets.outcomes[split], Prediction(true_risk[rows]), np.empty(0)
        )
        for split, rows in rows_by_split
    }
    split_scores = score_splits("true risk", C_INDEX, truth)
    return estimate_metric(split_scores, C_INDEX, test_sets, variance_inflation=0.0)


def compute_truth_error(
    model: str, pairs: Sequence[tuple[Array, Array]], is_log_hazard: bool
) -> TrueRiskAccuracy:
    """Return the correlation with the true risk and, for log hazard ratios, the centred MSE.

    `pairs` has the predicted and true risks of each split. The error is centred because a log
    hazard ratio is identified only up to a constant.
    """
    errors = [np.var(risk - truth) for risk, truth in pairs if is_log_hazard]
    correlations = [np.corrcoef(pair)[0, 1] for pair in pairs if np.ptp(pair, axis=1).all()]
    return TrueRiskAccuracy(
        model=model,
        correlation=float(np.mean(correlations)) if correlations else None,
        centred_mse=float(np.mean(errors)) if errors else None,
    )
