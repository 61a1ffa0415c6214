"""The likelihoods that the training loop maximises, each over one padded batch.

Gradients are in closed form, since differentiating gathers would give scatters.
"""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from survbench.data.outcome import Outcome
from survbench.models.piecewise_hazard import IntervalCounts
from survbench.stats.risk_sets import (
    RiskSets,
    Ties,
    build_risk_sets,
    compute_expected_events,
    compute_partial_log_likelihood,
    pad_risk_sets,
)

type Objective = CoxObjective | PiecewiseObjective


class CoxObjective(NamedTuple):
    """Cox's partial likelihood, of one output per row. Padding is in no risk set."""

    sets: RiskSets

    @classmethod
    def from_rows(cls, ties: Ties, outcome: Outcome, rows: np.ndarray, size: int) -> CoxObjective:
        sets = build_risk_sets(outcome.take(rows), ties)
        return cls(pad_risk_sets(sets._replace(order=rows[sets.order]), size))

    @property
    def row_indices(self) -> np.ndarray:
        return self.sets.order

    @property
    def events(self) -> np.ndarray:
        return self.sets.weighted_event

    def compute_log_likelihood(self, output: Array) -> Array:
        return compute_partial_log_likelihood(output, self.sets)

    def compute_loss_gradient(self, output: Array) -> np.ndarray:
        return compute_expected_events(output, self.sets) - self.events


class PiecewiseObjective(NamedTuple):
    """The Poisson likelihood of a piecewise-constant hazard, with the baseline profiled out."""

    row_indices: Array
    events: Array
    exposure: Array
    """Like `events`, (size, intervals), and 0 for padding."""
    basis: Array
    """(outputs, intervals): the log hazard ratios are the network's outputs times this."""

    @classmethod
    def from_rows(
        cls, basis: np.ndarray, counts: IntervalCounts, rows: np.ndarray, size: int
    ) -> PiecewiseObjective:
        padding = (0, size - len(rows))
        return cls._make(
            (
                np.pad(np.int32(rows), padding),
                *(np.pad(np.float32(field[rows]), (padding, (0, 0))) for field in counts),
                np.float32(basis),
            )
        )

    def compute_log_likelihood(self, output: Array) -> Array:
        log_ratios, _, at_risk = self._compute_exposed_risks(output)
        return (self.events * (log_ratios - jnp.log(at_risk))).sum()

    def compute_loss_gradient(self, output: Array) -> Array:
        _, exposed_risk, at_risk = self._compute_exposed_risks(output)
        return (exposed_risk * (self.events.sum(axis=0) / at_risk) - self.events) @ self.basis.T

    def _compute_exposed_risks(self, output: Array) -> tuple[Array, Array, Array]:
        log_ratios = (output @ self.basis).clip(-30, 30)
        exposed_risk = self.exposure * jnp.exp(log_ratios)
        return log_ratios, exposed_risk, jnp.maximum(exposed_risk.sum(axis=0), 1e-20)
