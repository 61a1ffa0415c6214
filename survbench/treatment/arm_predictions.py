"""Per-patient predictions under each treatment arm."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Column
from survbench.models.chunks import map_chunks
from survbench.models.pipeline import Completion, Pipeline, average_draws
from survbench.records import Array
from survbench.treatment.contrasts import ArmPredictions

CAPABILITIES = Capabilities(competing_risks=True)
"""The outcomes for which treatment recommendations can be evaluated."""


def find_treatment_index(columns: Sequence[Column]) -> int | None:
    """Return the index of the categorical treatment column, whose levels are the arms, or None."""
    return next((j for j, column in enumerate(columns) if column.role == "treatment"), None)


def predict_arms(pipeline: Pipeline, x: Array, times: Array) -> ArmPredictions:
    """Predict the raw rows `x` once per arm, with the treatment column set to that arm."""
    treatment_index = find_treatment_index(pipeline.columns)
    assert treatment_index is not None
    # A recommendation must not depend on the received arm, so that arm predicts no missing value.
    is_incomplete = np.any([fit.features.find_incomplete_rows(x) for fit in pipeline.fits], axis=0)
    if is_incomplete.any():
        x = x.astype(np.float64)
        x[is_incomplete, treatment_index] = np.nan

    def predict_group(completions: list[Completion]) -> dict[str, Array]:
        predictions, risk_draws = [], []
        for arm in range(len(pipeline.columns[treatment_index].levels)):
            treated = [(fits, rows.copy()) for fits, rows in completions]
            for _, rows in treated:
                rows[:, treatment_index] = arm
            if not pipeline.draw_count:
                predictions.append(pipeline.predict_mean(treated, times))
                continue
            draws = pipeline.predict_draws(treated, times if pipeline.is_combined else times[:0])
            risk_draws.append(draws.risk)
            if pipeline.is_combined:
                predictions.append(average_draws(draws))
            else:
                predictions.append(pipeline.predict_mean(treated, times))
        arrays = {"risk": np.column_stack([prediction.risk for prediction in predictions])}
        if predictions[0].survival is not None:
            arrays["mean_survival"] = np.column_stack(
                [arm.compute_restricted_mean(times) for arm in predictions]
            )
        if risk_draws:
            is_lowest = np.stack(risk_draws) == np.min(risk_draws, axis=0)
            arrays["best"] = (is_lowest / is_lowest.sum(axis=0)).mean(axis=2).T
        return arrays

    cells_per_row = pipeline.count_cells_per_row(len(times), by_draw=pipeline.is_combined)
    arrays = map_chunks(partial(pipeline.map_completions, predict_group), x, cells_per_row)
    return ArmPredictions(**arrays)
