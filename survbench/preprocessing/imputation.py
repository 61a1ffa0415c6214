"""Imputation of a row's missing values from its observed ones, by a joint normal model."""

from collections.abc import Iterator
from statistics import NormalDist

import numpy as np

from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.preprocessing.gaussian import Gaussian, fit_gaussian
from survbench.preprocessing.imputation_variables import Variables, fit_variables
from survbench.records import Array, Record
from survbench.stats.curves import estimate_nelson_aalen

MAX_FIT_ROWS = 5000
"""The imputer of new patients is fitted on a random sample of at most this many rows."""


class Imputer(Record):
    """Imputes without outcomes. The result for a row does not depend on the other rows."""

    variables: Variables
    model: Gaussian
    targets: Array
    """The raw columns that are imputed. The others, the batch and stratum, only predict them."""
    noise: Array
    """(draws, variables): stratified standard normal values, shared by all patients."""

    def find_incomplete_rows(self, x: Array) -> Array:
        return np.isnan(x[:, self.targets]).any(axis=1)

    def impute_rows(self, x: Array) -> Array:
        """Return `x` with conditional medians and modes for the missing values."""
        if not self.find_incomplete_rows(x).any():
            return x
        data = self.variables.encode_rows(x)
        for rows, variables, mean, _ in self.model.iter_conditionals(data.copy()):
            data[rows[:, None], variables] = mean
        return self._decode_targets(data, x)

    def draw_completions(self, x: Array) -> list[Array]:
        """Return a copy of `x` per row of `noise`, completed from the conditional distribution."""
        draws = self._draw_variables(self.model, self.variables.encode_rows(x), self.noise[:, None])
        return [self._decode_targets(data, x) for data in draws]

    def iter_training_completions(self, raw: Cohort) -> Iterator[Array]:
        """Yield multiple imputations of the training rows that condition on their outcomes.

        Each refits the model under a Bayesian bootstrap of the patients, which carries the
        uncertainty of its parameters into Rubin's rules (as in Honaker and King 2010).
        """
        # The seed is fixed so that the same rows give every model the same imputations.
        rng = np.random.default_rng(0)
        data = np.hstack([self.variables.encode_rows(raw.x), _encode_outcome(raw.outcome)])
        patient_index = np.unique(raw.patient, return_inverse=True)[1]
        estimate = fit_gaussian(data, np.ones(len(data)))
        for _ in self.noise:
            weight = rng.exponential(size=patient_index.max() + 1)[patient_index]
            model = fit_gaussian(data, weight / weight.mean(), estimate)
            (completed,) = self._draw_variables(model, data, rng.standard_normal((1, *data.shape)))
            yield self._decode_targets(completed[:, : self.noise.shape[1]], raw.x)

    def _draw_variables(self, model: Gaussian, data: Array, noise: Array) -> Array:
        """Return (draws, rows, variables), the shape to which `noise` is broadcast."""
        completed = np.tile(data, (len(noise), 1, 1))
        noise = np.broadcast_to(noise, completed.shape)
        for conditional in model.iter_conditionals(data):
            cells = conditional.rows[:, None], conditional.variables
            cell_noise = noise[:, *cells]
            completed[:, *cells] = self.variables.sample_missing(model, conditional, cell_noise)
        return completed

    def _decode_targets(self, data: Array, x: Array) -> Array:
        completed = self.variables.decode_rows(data, x)
        auxiliary = np.setdiff1d(self.variables.source, self.targets)
        completed[:, auxiliary] = x[:, auxiliary]
        return completed


def fit_imputer(raw: Cohort, targets: Array, auxiliary: Array, draw_count: int) -> Imputer | None:
    """Fit an imputer of the raw columns `targets`. Return None if none of them varies."""
    rng = np.random.default_rng(0)
    if len(raw) > MAX_FIT_ROWS:
        raw = raw.take(rng.choice(len(raw), MAX_FIT_ROWS, replace=False))
    variables = fit_variables(raw, np.union1d(targets, auxiliary))
    if not len(targets := np.intersect1d(targets, variables.source)):
        return None
    data = variables.encode_rows(raw.x)
    quantiles = np.array([NormalDist().inv_cdf((k + 0.5) / draw_count) for k in range(draw_count)])
    noise = np.tile(quantiles[:, None] / quantiles.std(), data.shape[1])
    return Imputer(
        variables=variables,
        model=fit_gaussian(data, np.ones(len(data))),
        targets=targets,
        noise=rng.permuted(noise, axis=0),
    )


def _encode_outcome(outcome: Outcome) -> Array:
    """Return each cause's indicator and Nelson-Aalen hazard (White and Royston 2009), standardised.

    The hazard accrues from entry, within the row's stratum. Its logarithm, alone and times the
    indicator, reduces the bias towards the null that a linear term leaves for strong effects.
    """
    stratum = np.zeros(len(outcome)) if outcome.stratum is None else outcome.stratum
    columns = []
    for status in range(1, outcome.cause_count + 1):
        hazard = np.empty(len(outcome))
        for code in np.unique(stratum):
            part = outcome.select_cause(status).take(stratum == code)
            curve = estimate_nelson_aalen(part)
            at_entry = 0.0 if part.entry is None else curve.evaluate_at(part.entry)
            hazard[stratum == code] = curve.evaluate_at(part.time) - at_entry
        is_event, log_hazard = outcome.status == status, np.log(hazard + 1 / len(outcome))
        columns += [is_event, hazard, log_hazard, is_event * log_hazard]
    values = np.column_stack(columns)
    std = values.std(axis=0)
    return (values - values.mean(axis=0)) / np.where(std > 0, std, 1.0)
