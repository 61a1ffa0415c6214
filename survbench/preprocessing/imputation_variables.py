"""The variables of the imputation model, and draws of them from a conditional normal.

A numeric column is one variable: the normal scores of its ranks, so an imputed value stays inside
the training range. A categorical or two-valued column is a set of dummies.
"""

import numpy as np

from survbench.data.cohort import Cohort
from survbench.preprocessing.gaussian import Conditional, Gaussian
from survbench.preprocessing.normal_scores import NormalScores
from survbench.records import Array, Record


class Variables(Record):
    """The map between raw columns and the model's variables: dummies, then normal scores."""

    dummy_source: Array
    """(dummies,), sorted: the index of the raw column."""
    dummy_value: Array
    """(dummies,): the raw value at which the dummy is 1."""
    base_value: Array
    """(dummies,): the raw value at which all of the column's dummies are 0: its mode."""
    dummy_scale: Array
    """(dummies,): a variable is its dummy divided by this standard deviation."""
    numeric_source: Array
    scores: NormalScores

    @property
    def source(self) -> Array:
        return np.append(self.dummy_source, self.numeric_source)

    def encode_rows(self, x: Array) -> Array:
        """Return (rows, variables), with NaN where `x` (rows, raw columns) is missing."""
        discrete = x[:, self.dummy_source]
        dummies = np.where(np.isnan(discrete), np.nan, discrete == self.dummy_value)
        scores = self.scores.transform(x[:, self.numeric_source])
        return np.hstack([dummies / self.dummy_scale, scores])

    def decode_rows(self, data: Array, x: Array) -> Array:
        """Return a copy of `x` completed from `data`. A category gets its most probable level."""
        x, dummy_count = x.copy(), len(self.dummy_source)
        values = self.scores.invert_scores(data[:, dummy_count:])
        imputed = dict(zip(self.numeric_source.tolist(), values.T, strict=True))
        for source in np.unique(self.dummy_source).tolist():
            dummies = np.flatnonzero(self.dummy_source == source)
            probability = data[:, dummies] * self.dummy_scale[dummies]
            best = np.column_stack([1 - probability.sum(axis=1), probability]).argmax(axis=1)
            level_values = np.append(self.base_value[dummies[0]], self.dummy_value[dummies])
            imputed[source] = level_values[best]
        for source, column in imputed.items():
            np.copyto(x[:, source], column, where=np.isnan(x[:, source]))
        return x

    def sample_missing(self, model: Gaussian, conditional: Conditional, noise: Array) -> Array:
        """Draw the missing variables from standard normal `noise`; both are (draws, rows, k).

        Each category is drawn in turn, given the earlier ones, and then the numeric variables.
        """
        factor = np.linalg.cholesky(conditional.covariance)
        values = np.tile(conditional.mean, (len(noise), 1, 1))
        is_numeric = conditional.variables >= len(self.dummy_source)
        covariance = np.linalg.inv(model.precision)
        for source in np.unique(self.dummy_source[conditional.variables[~is_numeric]]):
            dummies = np.flatnonzero(self.dummy_source == source)
            rows, start = np.nonzero(conditional.variables == dummies[0])
            cells = rows[:, None], start[:, None] + np.arange(len(dummies))
            # The mode, then the level of each dummy: (levels, dummies).
            levels = np.eye(len(dummies) + 1, len(dummies), -1) / self.dummy_scale[dummies]
            columns = factor[rows[:, None], :, cells[1]]
            whitening = np.linalg.inv(
                factor[rows[:, None, None], cells[1][..., None], cells[1][:, None]]
            )
            offsets = levels - values[:, *cells][:, :, None]
            residuals = np.einsum("rij,drlj->drli", whitening, offsets)
            log_prior = _compute_level_prior(
                levels, model.mean[dummies], covariance[np.ix_(dummies, dummies)]
            )
            level = _sample_level(log_prior - (residuals**2).sum(axis=3) / 2, noise[:, rows, start])
            residual = np.take_along_axis(residuals, level[..., None, None], axis=2)[:, :, 0]
            values[:, rows] += np.einsum("rik,dri->drk", columns, residual)
        return values + np.einsum("rkj,drj->drk", factor, noise * is_numeric)


def _compute_level_prior(levels: Array, mean: Array, covariance: Array) -> Array:
    """Return each level's log frequency minus its marginal normal log density.

    Adding the conditional normal log density gives the posterior of linear discriminant analysis.
    """
    frequency = mean / levels[1:].diagonal()
    frequency = np.append(1 - frequency.sum(), frequency).clip(1e-6)
    offsets = levels - mean
    return np.log(frequency) + (offsets @ np.linalg.inv(covariance) * offsets).sum(axis=1) / 2


def _sample_level(log_weights: Array, noise: Array) -> Array:
    """Invert the distribution function over the last axis of `log_weights` at normal `noise`."""
    from scipy.special import ndtr, softmax

    cdf = softmax(log_weights, axis=-1).cumsum(axis=-1)
    return (cdf[..., :-1] < ndtr(noise)[..., None]).sum(axis=-1)


def fit_variables(raw: Cohort, sources: Array) -> Variables:
    dummies, numeric = [], []
    for source in sources.tolist():
        column = raw.x[:, source]
        values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
        if len(values) > 2 and not raw.columns[source].levels:
            numeric.append(source)
        elif len(values) > 1:
            base, fraction = values[counts.argmax()], counts / counts.sum()
            levels = zip(values, np.sqrt(fraction * (1 - fraction)), strict=True)
            dummies += [(source, value, base, std) for value, std in levels if value != base]
    source, value, base, scale = np.array(dummies).reshape(-1, 4).T.copy()
    return Variables(
        dummy_source=source.astype(np.int64),
        dummy_value=value,
        base_value=base,
        dummy_scale=scale,
        numeric_source=np.array(numeric, dtype=np.int64),
        scores=NormalScores.from_data(raw.x[:, numeric]),
    )
