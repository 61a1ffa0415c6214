"""Each patient's recommended arm, and the pairwise contrasts between arms."""

from collections.abc import Sequence
from itertools import combinations
from typing import NamedTuple

import numpy as np

from survbench.records import Array

_RISK_CONTRASTS = {
    "log hazard ratio": ("log_hazard_ratio", 1),
    "log hazard ratio given the frailty": ("log_hazard_ratio_given_frailty", 1),
    "minus log time ratio": ("log_time_ratio", -1),
}
"""By risk scale: the column name and sign of a risk difference. A forest's score has neither."""


class ArmPredictions(NamedTuple):
    """Every array has shape (patients, arms)."""

    risk: Array
    mean_survival: Array | None = None
    """The last requested time minus the restricted mean time lost to the event of interest."""
    best: Array | None = None
    """Posterior probability of the lowest risk. Tied arms split a draw equally."""


def compute_recommendation_weights(arm_risk: Array) -> Array:
    """Return weights of shape (rows, arms): 1 for the lowest-risk arm, divided among ties."""
    is_lowest = arm_risk == arm_risk.min(axis=1, keepdims=True)
    return is_lowest / is_lowest.sum(axis=1, keepdims=True)


def build_treatment_columns(
    predictions: ArmPredictions, arms: Sequence[str], risk_scale: str, has_competing_risks: bool
) -> dict[str, Array]:
    """Return the treatment columns. `recommended_arm` is empty if arms tie for the lowest risk."""
    arm_weights = compute_recommendation_weights(predictions.risk)
    arm_names = np.array([*arms, ""], dtype=object)
    arm_index = np.where(arm_weights.max(axis=1) == 1, arm_weights.argmax(axis=1), len(arms))
    columns = {"recommended_arm": arm_names[arm_index]}
    for reference, comparator in combinations(range(len(arms)), 2):
        suffix = f"{arms[comparator]}_vs_{arms[reference]}"
        if risk_scale in _RISK_CONTRASTS and not has_competing_risks:
            name, sign = _RISK_CONTRASTS[risk_scale]
            difference = predictions.risk[:, comparator] - predictions.risk[:, reference]
            columns[f"{name}_{suffix}"] = sign * difference
        if (mean_survival := predictions.mean_survival) is not None:
            name, sign = ("rmtl", -1) if has_competing_risks else ("rmst", 1)
            difference = mean_survival[:, comparator] - mean_survival[:, reference]
            columns[f"{name}_difference_{suffix}"] = sign * difference
    if predictions.best is not None:
        for arm, probability in zip(arms, predictions.best.T, strict=True):
            columns[f"probability_best_{arm}"] = probability
    return columns
