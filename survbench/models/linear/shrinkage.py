"""The base class of the lasso, ridge and boosted Cox models, which differ only in their path."""

from abc import abstractmethod
from collections import deque
from dataclasses import replace
from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from survbench.data.cohort import Cohort
from survbench.data.splits import assign_stratified_folds
from survbench.models.linear.base import LinearModel
from survbench.models.linear.cox import COX_CAPABILITIES
from survbench.models.linear.fitted import TIES_DESCRIPTION, LinearPredictor, ProportionalHazardsFit
from survbench.models.linear.notes import build_column_note, build_regression_notes
from survbench.models.linear.paths.cross_validation import (
    apply_early_stopping,
    iter_held_out_likelihoods,
)
from survbench.models.linear.paths.solver_state import DesignMatrix, Path, PathPoint
from survbench.models.proportional_hazards import estimate_baseline_fields
from survbench.models.protocol import Fitted, RiskScale
from survbench.records import Array
from survbench.stats.cox_fit import fit_cox
from survbench.stats.risk_sets import Ties, build_risk_sets
from survbench.stats.standardise import standardise_columns
from survbench.warning_records import WarningRecord, create_warning


class PathSolution(NamedTuple):
    coefficients: Array
    """(columns,), of the standardised columns."""
    diagnostics: dict[str, float]
    cv_curve: Array | None = None
    """The cross-validated log partial likelihood along the path, if it selected the point."""
    notes: tuple[WarningRecord, ...] = ()


class RegularisedCox(LinearModel):
    """A Cox model on standardised columns, with the gene coefficients shrunk towards zero."""

    cost = 0.2
    capabilities = COX_CAPABILITIES
    fitted: ClassVar[type[Fitted]] = ProportionalHazardsFit
    risk_scale: ClassVar[RiskScale] = "log hazard ratio"

    penalise: Literal["genes", "all"] = Field(
        "genes", description="`genes` leaves clinical, treatment and batch columns unpenalised."
    )
    folds: int = Field(10, ge=2, description="Cross-validation folds within the training rows.")
    ties: Ties = Field("efron", description=TIES_DESCRIPTION)

    @abstractmethod
    def solve_path(self, design: DesignMatrix, cohort: Cohort, seed: int) -> PathSolution:
        """Fit the outcome of `cohort` on `design`, whose rows are in the same order."""

    def fit(self, cohort: Cohort, seed: int) -> ProportionalHazardsFit:
        if (weight := cohort.outcome.weight) is not None:
            # As in glmnet, the scale of the case weights does not change the effect of a penalty.
            cohort = replace(cohort, outcome=replace(cohort.outcome, weight=weight / weight.mean()))
        penalised = cohort.has_role("gene") | (self.penalise == "all")
        columns, _, std = standardise_columns(cohort.x, weight)
        unpenalised_indices = np.flatnonzero(~penalised)
        unpenalised_x = cohort.x[:, unpenalised_indices]
        unpenalised_fit = fit_cox(unpenalised_x, cohort.outcome, self.ties)
        columns[unpenalised_indices[~unpenalised_fit.estimable]] = 0.0

        solution = self.solve_path(DesignMatrix(columns, penalised), cohort, seed)
        weights = solution.coefficients / std
        by_magnitude = np.argsort(-np.abs(solution.coefficients), kind="stable")
        report_order = np.concatenate([unpenalised_indices, by_magnitude[penalised[by_magnitude]]])
        listed_indices = report_order[weights[report_order] != 0]
        predictor = LinearPredictor(weights=weights, centre=cohort.x.mean(axis=0))
        is_constant = penalised & ~columns.any(axis=1)
        unpenalised_columns = [cohort.columns[j] for j in unpenalised_indices]
        traces, inference = {}, None
        if solution.cv_curve is not None:
            traces["held-out log likelihood"] = solution.cv_curve[None]
        if cohort.needs_inference:
            inference = self.build_inference(cohort.columns, listed_indices, None)
        return ProportionalHazardsFit(
            predictor=predictor,
            notes=(
                *build_column_note("constant_columns", cohort.columns, is_constant),
                *build_regression_notes(unpenalised_fit, unpenalised_columns, unpenalised_x),
                *_build_degenerate_fit_note(weights, penalised),
                *solution.notes,
            ),
            diagnostics=solution.diagnostics | {"columns_used": np.count_nonzero(weights)},
            traces=traces,
            inference=inference,
            **estimate_baseline_fields(cohort.outcome, predictor.predict_risk(cohort.x), self.ties),
        )

    def compute_cv_curve(
        self, path: Path, cohort: Cohort, seed: int, stopping_rounds: int
    ) -> Array:
        """Compute the cross-validated log partial likelihood (points,), with early stopping."""
        fold = assign_stratified_folds(
            cohort.event, cohort.patient, self.folds, np.random.default_rng(seed)
        )
        likelihoods = iter_held_out_likelihoods(path, cohort.outcome, self.ties, fold)
        return apply_early_stopping(likelihoods, stopping_rounds)

    def fit_last_point(self, path: Path, cohort: Cohort) -> PathPoint:
        """Fit `path` to all rows of `cohort` and return its last point."""
        points = path(build_risk_sets(cohort.outcome, self.ties))
        return deque(points, maxlen=1).pop()


def _build_degenerate_fit_note(weights: Array, penalised: Array) -> tuple[WarningRecord, ...]:
    if len(weights) and not penalised.any():
        template = (
            "No column is penalised, so this is an ordinary Cox model."
            " Set `penalise: all` to shrink every column."
        )
        return (create_warning("no_penalised_columns", template),)
    if not weights.any():
        template = "No column entered the model, so every patient has the same risk."
        return (create_warning("no_selected_columns", template),)
    return ()
