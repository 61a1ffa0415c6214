"""Proportional odds with a linear and a smooth nonlinear term for each column."""

from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field

from survbench.config.search import Choices, Search
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.errors import FitError
from survbench.models.piecewise_hazard import PiecewiseHazardFit, choose_edges, count_by_interval
from survbench.models.proportional_odds.empirical_bayes import estimate_parameters
from survbench.models.proportional_odds.likelihood import OddsLikelihood, compute_hazard_increments
from survbench.models.protocol import Fitted, Model
from survbench.preprocessing.normal_scores import NormalScores
from survbench.records import Array

MAX_COLUMN_COUNT = 1000
LINEAR_VARIANCE = 0.08
NONLINEAR_VARIANCE = 0.006
"""Initial prior variances of a log odds ratio. They decrease above 10 columns of a role."""


class FittedProportionalOdds(PiecewiseHazardFit):
    """`increments` are those of the baseline odds."""

    scores: NormalScores
    weights: Array
    """(columns, basis functions)."""
    offset: float

    def predict_log_ratios(self, x: Array) -> Array:
        terms = expand_columns(x, self.scores, self.weights.shape[1] - 1) * self.weights
        log_odds_ratio = terms.sum(axis=2).sum(axis=1) - self.offset
        return np.log(compute_hazard_increments(log_odds_ratio, self.increments) / self.increments)


class ProportionalOdds(Model):
    """A penalised additive model of the odds of an event. Hazard ratios tend to 1 over time."""

    title = "an additive proportional-odds model with empirical Bayes penalties"
    cost = 0.05
    capabilities = Capabilities(delayed_entry=True, weights=True)
    fitted: ClassVar[type[Fitted]] = FittedProportionalOdds
    default_search: ClassVar[Search] = {"cosines": Choices(choices=(0, 1, 3, 6))}

    intervals: int = Field(12, ge=1, le=50, description="Intervals of constant hazard.")
    cosines: int | None = Field(
        None,
        ge=0,
        le=10,
        description="Nonlinear basis functions per column. 0 is a linear model. By default 3, and "
        "0 above 100 columns.",
    )

    def count_cosines(self, column_count: int) -> int:
        if self.cosines is not None:
            return self.cosines
        return 3 if column_count <= 100 else 0

    def check_data_size(self, row_count: int, column_count: int) -> str | None:
        if column_count <= MAX_COLUMN_COUNT:
            return None
        return (
            f"it fits at most {MAX_COLUMN_COUNT:,} columns, not {column_count:,}."
            " Add `screen: 200` to keep the top-ranked genes, or use `cox-ridge`."
        )

    def estimate_memory_bytes(self, row_count: int, column_count: int) -> float:
        width = column_count * (1 + self.count_cosines(column_count))
        return 8.0 * (row_count * (3 * width + 12 * self.intervals) + 5 * width**2)

    def fit(self, cohort: Cohort, seed: int) -> FittedProportionalOdds:
        outcome = cohort.outcome
        if not outcome.event.any():
            raise FitError("The training rows have no events.")
        if outcome.weight is not None:
            outcome = replace(outcome, weight=outcome.weight / outcome.weight.mean())
        scores = NormalScores.from_data(cohort.x)
        cosine_count = self.count_cosines(cohort.x.shape[1])
        # A column with k distinct values identifies k - 1 basis functions.
        df_by_column = np.count_nonzero(np.diff(scores.knots), axis=1)
        column, function = np.nonzero(np.arange(1 + cosine_count) < df_by_column[:, None])
        design = expand_columns(cohort.x, scores, cosine_count)[:, column, function]
        centre = design.mean(axis=0)
        design -= centre

        is_gene, is_nonlinear = cohort.has_role("gene")[column], function > 0
        column_counts = np.bincount(is_gene[~is_nonlinear], minlength=2)
        variances = np.outer(
            np.sqrt(10 / np.maximum(column_counts, 10)), [LINEAR_VARIANCE, NONLINEAR_VARIANCE]
        )
        edges = choose_edges(outcome, self.intervals)
        parameters, df = estimate_parameters(
            OddsLikelihood(design, count_by_interval(outcome, edges)),
            group=2 * is_gene + is_nonlinear,
            term=2 * column + is_nonlinear,
            initial_variances=variances.ravel(),
        )
        weights = np.zeros((cohort.x.shape[1], 1 + cosine_count))
        weights[column, function] = parameters[: len(column)]
        return FittedProportionalOdds(
            scores=scores,
            weights=weights,
            offset=float(centre @ parameters[: len(column)]),
            edges=edges,
            increments=np.exp(parameters[len(column) :]),
            diagnostics={"degrees_of_freedom": df},
        )


def expand_columns(x: Array, scores: NormalScores, cosine_count: int) -> Array:
    """Return (rows, columns, 1 + `cosine_count`): each value, then cosines of its quantile.

    Values are clipped to the training range. Higher frequencies have smaller amplitudes, which
    penalises them more.
    """
    from scipy.special import ndtr

    frequency = 2 + np.arange(cosine_count)
    cosines = np.cos(np.pi * frequency * ndtr(scores.transform(x))[..., None])
    linear = x.clip(scores.knots[:, 0], scores.knots[:, -1])
    return np.concatenate([linear[..., None], 4 * frequency**-1.5 * cosines], axis=2)
