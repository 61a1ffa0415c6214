"""The equation of a linear model, in input units."""

from collections.abc import Sequence
from typing import Final

import numpy as np

from survbench.data.cohort import Column
from survbench.models.linear.fine_gray import FineGrayFit
from survbench.models.linear.fitted import LinearFit
from survbench.models.linear.parametric import AcceleratedFailureTimeFit
from survbench.models.protocol import Fitted
from survbench.preprocessing.preprocessor import Preprocessor
from survbench.records import Array
from survbench.store.coefficients import Equation


def build_equation(
    fits: Sequence[Fitted], features: Preprocessor, times: Array, strata: Sequence[str]
) -> Equation:
    """Average the coefficients and baselines of `fits`, one per imputation.

    `strata` names each stratum code. A fit that is not linear must have no covariates.
    """
    columns = features.columns
    predictors = [fit.predictor for fit in fits if isinstance(fit, LinearFit)]
    zeros = [np.zeros(len(columns))]
    weights = np.mean([predictor.weights for predictor in predictors] or zeros, axis=0)
    centre = np.mean([predictor.centre for predictor in predictors] or zeros, axis=0)
    used_columns = [columns[j] for j in np.flatnonzero(weights).tolist()]
    scale = np.array([column.scale for column in used_columns])
    origin = np.array([column.origin for column in used_columns])
    aft_fits = [fit for fit in fits if isinstance(fit, AcceleratedFailureTimeFit)]
    baselines = [
        [_predict_baseline(fit.select_stratum(k) if strata else fit, centre, times) for fit in fits]
        for k in range(max(len(strata), 1))
    ]
    hazard_family: Final = "fine-gray" if isinstance(fits[0], FineGrayFit) else "cox"
    return Equation(
        family=aft_fits[0].distribution if aft_fits else hazard_family,
        scale=float(np.mean([fit.scale for fit in aft_fits])) if aft_fits else None,
        columns=tuple(column.name for column in used_columns),
        definitions=tuple(map(_format_definition, used_columns)),
        coefficients=weights[weights != 0] / scale,
        means=origin + scale * centre[weights != 0],
        has_derived_genes=bool(
            features.normalisers or features.encoding.batches or features.metagenes
        ),
        strata=tuple(strata),
        times=times if np.size(baselines) else times[:0],
        baseline_survival=np.mean(baselines, axis=1),
    )


def _predict_baseline(fit: Fitted, centre: Array, times: Array) -> Array:
    """Return 1 minus the probability of the event at a linear predictor of 0, if there is one."""
    prediction = fit.predict(centre[None], times)
    if prediction.survival is None:
        return np.empty(0)
    survival = 1 - prediction.event_probability[0]
    if fit.curve_type != "product limit":
        return survival
    # The formula of the cause-specific models reads hazard increments from -log(survival).
    previous = np.append(1.0, survival[:-1])
    ratios = np.divide(survival, previous, out=np.ones(len(times)), where=previous > 0)
    return np.exp(np.cumsum(ratios - 1))


def _format_definition(column: Column) -> str:
    if column.kind in ("level", "missing"):
        return f"[{column.name}]"
    return column.formula or column.name
