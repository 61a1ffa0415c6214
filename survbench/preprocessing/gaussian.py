"""A multivariate normal model of incomplete data: its EM fit and conditional distributions.

Data are (rows, variables), roughly standardised, with NaN for a missing value.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from survbench.records import Array, Record

_MAX_ITERATIONS, _TOLERANCE = 100, 1e-3
_MAX_BLOCK_CELLS = 2**20


class Conditional(NamedTuple):
    """The distribution of the missing values of rows that each lack k variables."""

    rows: Array
    """(rows,): row indices."""
    variables: Array
    """(rows, k): the increasing indices of each row's missing variables."""
    mean: Array
    """(rows, k)."""
    covariance: Array
    """(rows, k, k)."""


class Gaussian(Record):
    mean: Array
    precision: Array

    def iter_conditionals(self, data: Array) -> Iterator[Conditional]:
        """Condition each incomplete row on its own observed values."""
        is_missing = np.isnan(data)
        missing_counts = is_missing.sum(axis=1)
        for count in np.unique(missing_counts[missing_counts > 0]).tolist():
            matching = np.flatnonzero(missing_counts == count)
            block_count = 1 + len(matching) * count * data.shape[1] // _MAX_BLOCK_CELLS
            for rows in np.array_split(matching, block_count):
                variables = np.nonzero(is_missing[rows])[1].reshape(len(rows), count)
                patterns, pattern_index = np.unique(variables, axis=0, return_inverse=True)
                precisions = self.precision[patterns[..., None], patterns[:, None]]
                covariance = np.linalg.inv(precisions)[pattern_index]
                # A matrix product's rounding would depend on the other rows.
                residual = np.where(is_missing[rows], self.mean, data[rows]) - self.mean
                gradient = (self.precision[variables] * residual[:, None]).sum(axis=2)
                mean = self.mean[variables] - (covariance * gradient[:, None]).sum(axis=2)
                yield Conditional(rows, variables, mean, covariance)


def fit_gaussian(data: Array, weight: Array, start: Gaussian | None = None) -> Gaussian:
    """Fit by EM (Schafer 1997), with row weights `weight` (rows,) of mean 1.

    A ridge prior of one independent row per two variables keeps the covariance positive definite.
    """
    row_count, size = data.shape
    prior_rows = 1 + size / 2
    model = start or Gaussian(mean=np.zeros(size), precision=np.eye(size))
    completed, previous = data.copy(), np.linalg.inv(model.precision)
    for _ in range(_MAX_ITERATIONS if np.isnan(data).any() else 1):
        scatter = prior_rows * np.eye(size)
        for rows, variables, mean, covariance in model.iter_conditionals(data):
            completed[rows[:, None], variables] = mean
            cells = variables[..., None] * size + variables[:, None]
            weighted = weight[rows, None, None] * covariance
            scatter += np.bincount(cells.ravel(), weighted.ravel(), size**2).reshape(size, size)
        mean = weight @ completed / row_count
        centred = completed - mean
        covariance = (scatter + (centred.T * weight) @ centred) / (row_count + prior_rows)
        model = Gaussian(mean=mean, precision=np.linalg.inv(covariance))
        if np.abs(covariance - previous).max() < _TOLERANCE:
            break
        previous = covariance
    return model
