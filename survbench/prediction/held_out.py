"""A run's stored predictions for its held-out patients, as one table."""

from typing import Any

import numpy as np

from survbench.evaluation.held_out import get_successful_fits
from survbench.models.protocol import Prediction
from survbench.prediction.prediction_table import build_curve_columns
from survbench.records import Array
from survbench.store.results import Results
from survbench.treatment.contrasts import ArmPredictions, build_treatment_columns


def build_held_out_columns(results: Results, model: str) -> dict[str, Array]:
    """Return one row per test row of each split that `model` completed; empty if there is none."""
    fits = list(get_successful_fits(results, model).values())
    if not fits:
        return {}

    def concatenate_field(field: str) -> Any:
        arrays = [getattr(fit, field) for fit in fits]
        return None if arrays[0] is None else np.concatenate(arrays)

    outcomes, test_indices = results.outcomes, [results.splits[fit.split].test for fit in fits]
    row_indices = np.concatenate(test_indices)
    columns = {
        "split": np.repeat([fit.split for fit in fits], list(map(len, test_indices))),
        "row": row_indices,
    }
    if outcomes.ids:
        columns["id"] = np.array(outcomes.ids, dtype=object)[row_indices]
    outcome = outcomes.outcome.take(row_indices)
    if outcome.entry is not None:
        columns["entry"] = outcome.entry
    columns |= {"time": outcome.time, "event": outcome.event}
    if outcome.competing_causes:
        statuses = np.array(["censored", "event", *outcome.competing_causes], dtype=object)
        columns["status"] = statuses[outcome.status]
    prediction = Prediction(*map(concatenate_field, ("risk", "survival", "incidence")))
    columns["risk"] = prediction.risk
    columns |= build_curve_columns(prediction, results.times, outcome.competing_causes)
    if outcomes.arm is not None:
        arm_predictions = ArmPredictions(
            *(concatenate_field(f"arm_{name}") for name in ArmPredictions._fields)
        )
        risk_scale = next((fit.risk_scale for fit in results.final_fits if fit.model == model), "")
        columns["arm"] = np.array(outcomes.arms, dtype=object)[outcomes.arm[row_indices]]
        columns |= build_treatment_columns(
            arm_predictions, outcomes.arms, risk_scale, bool(outcome.competing_causes)
        )
    return columns
