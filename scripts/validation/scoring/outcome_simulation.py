"""Cohorts with constant cause-specific hazards, under each kind of outcome, and models of them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import Outcome
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.stats.cox_fit import fit_cox

OUTCOME_KINDS = ("censored", "competing", "entry", "entry+competing", "weights", "strata")
COEFFICIENTS = np.array([[0.7, 0.5], [0.3, -0.5]])
"""(causes, columns)."""
RATES = np.array([[0.5, 0.25, 1.0], [0.4, 0.4, 0.4]])
"""(causes, strata). Without strata, the first column applies."""
START_TIME = 0.2
"""The start time of the kinds with delayed entry."""


class Sample(NamedTuple):
    x: Array
    outcome: Outcome

    def take(self, rows: Array) -> Sample:
        return Sample(self.x[rows], self.outcome.take(rows))


class ExponentialModel(NamedTuple):
    coefficients: Array = COEFFICIENTS
    rates: Array = RATES

    @classmethod
    def fit(cls, sample: Sample) -> ExponentialModel:
        x, outcome = sample
        weight = np.ones(len(x)) if outcome.weight is None else outcome.weight
        exposure = weight * (outcome.time - (0 if outcome.entry is None else outcome.entry))
        stratum, coefficients, rates = _get_stratum(outcome), [], []
        for status in range(1, outcome.cause_count + 1):
            coefficients.append(fit_cox(x, outcome.select_cause(status)).coefficients)
            events = np.bincount(stratum, weight * (outcome.status == status))
            rates.append(events / np.bincount(stratum, exposure * np.exp(x @ coefficients[-1])))
        return cls(np.array(coefficients), np.array(rates))

    def with_distortion(self) -> ExponentialModel:
        """Return a model whose risks of the event are too high and too extreme."""
        factor = np.array([[1.5], [1.0]])[: len(self.rates)]
        return ExponentialModel(self.coefficients * factor, self.rates * factor)

    def compute_hazards(self, x: Array, stratum: Array, cause_count: int) -> Array:
        """Return (rows, causes)."""
        return (np.exp(self.coefficients @ x.T) * self.rates[:, stratum])[:cause_count].T

    def predict(self, sample: Sample, durations: Array) -> Prediction:
        """Predict at `durations` after the start time, given no event by then."""
        x, outcome = sample
        hazards = self.compute_hazards(x, _get_stratum(outcome), outcome.cause_count)
        survival = np.exp(-np.outer(hazards.sum(axis=1), durations))
        if not outcome.competing_causes:
            return Prediction(x @ self.coefficients[0], survival)
        shares = hazards / hazards.sum(axis=1, keepdims=True)
        return Prediction(None, survival, (1 - survival)[..., None] * shares[:, None])


def _get_stratum(outcome: Outcome) -> Array:
    return np.zeros(len(outcome), np.intp) if outcome.stratum is None else outcome.stratum


def simulate_population(kind: str, row_count: int, rng: np.random.Generator) -> Sample:
    """Simulate rows before any truncation or sampling. An `entry` may be after its `time`."""
    x, cause_count = rng.normal(size=(row_count, 2)), 1 + ("competing" in kind)
    stratum = rng.integers(3 if kind == "strata" else 1, size=row_count)
    entry = rng.uniform(0, 1.0 * ("entry" in kind), row_count)
    event_times = rng.exponential(1 / ExponentialModel().compute_hazards(x, stratum, cause_count))
    latent_times = np.column_stack([entry + rng.exponential(2.5, row_count), event_times])
    outcome = Outcome(
        latent_times.min(axis=1),
        latent_times.argmin(axis=1),
        entry=entry if "entry" in kind else None,
        stratum=stratum if kind == "strata" else None,
        competing_causes=("other",) * (cause_count - 1),
    )
    return Sample(x, outcome)


def simulate_sample(kind: str, row_count: int, rng: np.random.Generator) -> Sample:
    """Simulate what is observed. With `weights`, a third of the censored rows are sampled."""
    x, outcome = simulate_population(kind, 4 * row_count, rng)
    is_observed = outcome.time > (0 if outcome.entry is None else outcome.entry)
    if kind == "weights":
        weight = np.where(outcome.event, 1.0, 3.0)
        outcome, is_observed = replace(outcome, weight=weight), rng.random(len(x)) < 1 / weight
    return Sample(x, outcome).take(np.flatnonzero(is_observed)[:row_count])


def simulate_target(kind: str, row_count: int, rng: np.random.Generator) -> Sample:
    """Simulate the untruncated, unweighted population that is event-free at the start time."""
    x, outcome = simulate_population(kind, row_count, rng)
    return Sample(x, replace(outcome, entry=None)).take(outcome.time > get_start_time(kind))


def get_start_time(kind: str) -> float:
    return START_TIME if "entry" in kind else 0.0
