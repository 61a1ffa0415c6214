"""Rank-based normal scores, which reduce the skew of columns such as laboratory values."""

import numpy as np

from survbench.records import Array, Record

KNOT_COUNT = 32


class NormalScores(Record):
    """A monotone map per column: linear between knots and constant outside them."""

    knots: Array
    """(columns, KNOT_COUNT): training values, repeated if a column has too few distinct ones."""
    scores: Array
    """(columns, KNOT_COUNT): the score at each knot."""

    @classmethod
    def from_data(cls, x: Array) -> NormalScores:
        """Fit scores with mean 0 and SD 1. A column with one or two values is unchanged."""
        from scipy.special import ndtri

        knots, scores = np.empty((2, x.shape[1], KNOT_COUNT))
        for j, column in enumerate(x.T):
            values, counts = np.unique(column[~np.isnan(column)], return_counts=True)
            score = values
            if len(values) > 2:
                score = ndtri((np.cumsum(counts) - counts / 2) / counts.sum())
                score -= np.average(score, weights=counts)
                score /= np.sqrt(np.average(score**2, weights=counts))
            knot_indices = np.linspace(0, len(values) - 1, KNOT_COUNT).round().astype(int)
            knots[j], scores[j] = values[knot_indices], score[knot_indices]
        return cls(knots=knots, scores=scores)

    def transform(self, x: Array) -> Array:
        return _interpolate_columns(x, self.knots, self.scores)

    def invert_scores(self, scores: Array) -> Array:
        return _interpolate_columns(scores, self.scores, self.knots)


def _interpolate_columns(x: Array, inputs: Array, outputs: Array) -> Array:
    interpolated = np.empty(x.shape)
    for j, column in enumerate(x.T):
        interpolated[:, j] = np.interp(column, inputs[j], outputs[j])
    return interpolated
