"""Cumulative incidence from one cause-specific fit per cause.

F_k(t) is the sum over u <= t of S(u-) dH_k(u), where S is the product of (1 - sum of dH_k), as in
riskRegression's `CSC` (Ozenne et al. 2017). A step whose total hazard exceeds 1 is rescaled to 1.

The steps depend only on the training rows, so a prediction does not depend on the requested times.
A step that contains m event times is split into m equal factors. That is exact for m = 1, and
bounds the number of steps for a large cohort.
"""

from collections.abc import Sequence

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.models.protocol import CurveType, Prediction
from survbench.records import Array, Record
from survbench.stats.subsampling import select_evenly

MIN_CAUSE_EVENTS = 10
"""A competing cause with fewer training events gets a hazard without covariates."""
MAX_EXACT_STEPS = 2000
"""Up to this many distinct event times, each has a step of its own."""
MERGED_STEP_COUNT = 256
"""The number of event-time quantiles that replace a larger number of event times."""
SMOOTH_STEP_COUNT = 32
"""The number of evenly spaced edges, and also of event-time quantiles, for continuous curves."""
RISK_QUANTILE = 0.9
"""`risk` averages the incidence up to this quantile of the training follow-up times."""
_CONTINUOUS_FACTOR_COUNT = 1e9
_MIN_SURVIVAL = 1e-300


class IncidenceGrid(Record):
    """The steps of the product limit. Incidence is constant after the last edge."""

    edges: Array
    """(steps + 1,), increasing. The first is the start time, or -1 to include events at time 0."""
    factor_counts: Array
    """(steps,): the number of equal factors into which each step is split."""
    risk_horizon: float

    @classmethod
    def from_outcome(
        cls, outcome: Outcome, start_time: float, is_continuous: bool
    ) -> IncidenceGrid:
        """Build the grid of a training outcome. `is_continuous` means that no curve has jumps."""
        first_edge = start_time or -1.0
        follow_up = outcome.time[outcome.time > first_edge]
        event_times = np.unique(follow_up[outcome.status[outcome.time > first_edge] != CENSORED])
        if is_continuous:
            event_edges = select_evenly(event_times, SMOOTH_STEP_COUNT)
        elif len(event_times) > MAX_EXACT_STEPS:
            event_edges = select_evenly(event_times, MERGED_STEP_COUNT)
        else:
            event_edges = event_times
        # A plug-in or an ensemble may have hazard between the event times.
        even_edges = np.linspace(start_time, follow_up.max(), SMOOTH_STEP_COUNT + 1)
        edges = np.unique(np.concatenate([[first_edge], event_edges, even_edges]))
        event_counts = np.diff(np.searchsorted(event_times, edges, side="right"))
        has_jumps = (event_counts > 0) & (not is_continuous)
        return cls(
            edges=edges,
            factor_counts=np.where(has_jumps, event_counts, _CONTINUOUS_FACTOR_COUNT),
            risk_horizon=float(np.quantile(follow_up, RISK_QUANTILE)),
        )

    def merge_steps(self, step_count: int) -> IncidenceGrid:
        """Merge the steps into at most `step_count`, for a cheaper approximation."""
        indices = select_evenly(np.arange(len(self.edges)), step_count + 1)
        factor_counts = np.add.reduceat(self.factor_counts, indices[:-1])
        return self.model_copy(
            update={"edges": self.edges[indices], "factor_counts": factor_counts}
        )

    def drop_early_steps(self, start_time: float) -> IncidenceGrid:
        """Drop the steps up to `start_time`, which must precede the last edge."""
        first_step = np.searchsorted(self.edges, start_time, side="right") - 1
        return IncidenceGrid(
            edges=np.append(start_time, self.edges[first_step + 1 :]),
            factor_counts=self.factor_counts[first_step:],
            risk_horizon=self.risk_horizon if self.risk_horizon > start_time else self.edges[-1],
        )

    def get_curve_times(self, times: Array) -> Array:
        """Return the times at which `combine_causes` needs each cause's curve."""
        return np.concatenate([self.edges, np.clip(times, self.edges[0], self.edges[-1])]).clip(0)

    def combine_causes(
        self, curves: Sequence[Array], curve_types: Sequence[CurveType], times: Array
    ) -> Prediction:
        """Combine cause-specific survival curves, each (..., `get_curve_times(times)`).

        The leading axes are patients and, optionally, posterior draws. They are broadcast.
        """
        edge_count = len(self.edges)
        log_curves = [np.log(np.maximum(curve, _MIN_SURVIVAL, dtype=float)) for curve in curves]
        for log_curve in log_curves if self.edges[0] < 0 else ():
            log_curve[..., 0] = 0.0
        step_hazards = [
            np.maximum(log_curve[..., : edge_count - 1] - log_curve[..., 1:edge_count], 0.0)
            for log_curve in log_curves
        ]
        step_incidences = self._compute_step_incidences(step_hazards, curve_types)

        step = (np.searchsorted(self.edges, times) - 1).clip(0, edge_count - 2)
        incidences = []
        for log_curve, hazard, increments in zip(
            log_curves, step_hazards, step_incidences, strict=True
        ):
            # Within a step, a cause's incidence rises in proportion to the fall of its own curve.
            elapsed = log_curve[..., step] - log_curve[..., edge_count:]
            elapsed = elapsed.clip(0, hazard[..., step])
            fraction = np.expm1(-elapsed) / np.minimum(np.expm1(-hazard[..., step]), -_MIN_SURVIVAL)
            totals = np.cumulative_sum(increments, axis=-1, include_initial=True)
            incidences.append(totals[..., step] + fraction * increments[..., step])
        incidence = np.stack(incidences, axis=-1).clip(max=1.0)
        risk = (step_incidences[0] * self._compute_risk_weights()).sum(axis=-1)
        return Prediction(risk, np.maximum(1 - incidence.sum(axis=-1), 0.0), incidence)

    def _compute_step_incidences(
        self, step_hazards: Sequence[Array], curve_types: Sequence[CurveType]
    ) -> list[Array]:
        """Return each cause's probability of an event in each step, (..., steps)."""
        hazards = [
            -np.expm1(-hazard / self.factor_counts)
            if curve_type == "product limit"
            else hazard / self.factor_counts
            for hazard, curve_type in zip(step_hazards, curve_types, strict=True)
        ]
        total = np.maximum(sum(hazards), _MIN_SURVIVAL)
        with np.errstate(divide="ignore"):
            log_factors = self.factor_counts * np.log1p(-np.minimum(total, 1.0))
        survival = np.exp(np.cumulative_sum(log_factors, axis=-1, include_initial=True))
        probability_per_hazard = (survival[..., :-1] - survival[..., 1:]) / total
        return [hazard * probability_per_hazard for hazard in hazards]

    def _compute_risk_weights(self) -> Array:
        """Return the fraction of the risk range that follows each step's events, (steps,)."""
        edges = self.edges.clip(0)
        event_times = edges[1:] - np.diff(edges) * (1 - 1 / self.factor_counts) / 2
        return (self.risk_horizon - event_times).clip(0) / (self.risk_horizon - edges[0] or 1.0)
