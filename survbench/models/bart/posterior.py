"""The kept draws of a Bayesian sum of trees, and their predictions."""

from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from survbench.models.bart.time_transform import TimeTransform
from survbench.models.protocol import PosteriorFit, Prediction
from survbench.records import Array

if TYPE_CHECKING:
    from survbench.models.bart.tails import SurvivalTable


class TreePosterior(PosteriorFit):
    """Tree arrays are (draws, trees, slots), chains concatenated. See `trees.py`."""

    chains: int
    columns: int
    path: Array
    column: Array
    threshold: Array
    value: Array
    """Leaf values, signed so that their sum is the risk."""
    centre: Array
    """(draws,): the mean training risk, which is not identified separately from g's intercept."""
    sigma: Array
    frailty: bool
    clock: TimeTransform
    """g(t). The field keeps its stored name."""

    def predict_draws(self, x: Array) -> TreeDraws:
        from survbench.models.bart.lookup import sum_trees

        x_by_column = np.zeros((self.columns + 1, len(x)), dtype=np.float32)
        x_by_column[:-1] = x.T.clip(-1e30, 1e30)
        risk = np.repeat(-self.centre[:, None], len(x), axis=1)
        sum_trees(self.path, self.column, self.threshold, self.value, x_by_column, risk)
        return TreeDraws(self, risk.T)

    def compute_column_importance(self) -> Array:
        return self.count_splits().sum(axis=(0, 1), dtype=np.float64)

    def count_splits(self) -> Array:
        """Count the forest's splits on each column, (chains, kept draws, columns)."""
        draw, tree, slot = np.nonzero(self.path[..., 1:])
        counts = np.zeros((len(self.path), self.columns + 1), dtype=np.int32)
        np.add.at(counts, (draw, self.column[draw, tree, slot + 1]), 1)
        return counts[:, :-1].reshape(self.chains, len(self.path) // self.chains, -1)

    @cached_property
    def survival_table(self) -> SurvivalTable:
        from survbench.models.bart.tails import build_frailty_table, build_normal_table

        return (build_frailty_table if self.frailty else build_normal_table)(self.sigma)

    @cached_property
    def median_predictor(self) -> Array:
        """(draws,): the value of centred risk + g(t) at which survival is 0.5."""
        return self.survival_table.find_median_predictor() - self.centre


class TreeDraws(NamedTuple):
    posterior: TreePosterior
    risk: Array
    """(patients, draws), in column-major order."""

    def predict(self, times: Array) -> Prediction:
        survival = self._compute_mean_survival(
            self._compute_time_term(times), self._tile_time_indices(times), group_count=1
        )
        return Prediction(np.ascontiguousarray(self.risk).mean(axis=1, dtype=float), survival[0].T)

    def predict_median_time(self, times: Array) -> Array:
        time_term = self._compute_time_term(times)
        low, high = np.zeros(len(self.risk), dtype=np.int64), np.full(len(self.risk), len(times))
        while (unresolved := low < high).any():
            middle = np.minimum((low + high) // 2, len(times) - 1)
            survival = self._compute_mean_survival(time_term, middle[None], group_count=1)[0, 0]
            is_above_half = survival > 0.5
            low = np.where(unresolved & is_above_half, middle + 1, low)
            high = np.where(unresolved & ~is_above_half, middle, high)
        return np.append(times, np.inf)[low]

    def predict_survival(self, times: Array) -> Array:
        draws = self._compute_mean_survival(
            self._compute_time_term(times), self._tile_time_indices(times), self.risk.shape[1]
        )
        return draws.transpose(2, 0, 1)

    def predict_median_draws(self) -> Array:
        return self.posterior.clock.compute_times(
            self.posterior.median_predictor[:, None] - self.risk.T
        ).T

    def _compute_time_term(self, times: Array) -> Array:
        return self.posterior.clock.transform_times(times) + self.posterior.centre[:, None]

    def _tile_time_indices(self, times: Array) -> Array:
        return np.repeat(np.arange(len(times))[:, None], len(self.risk), axis=1)

    def _compute_mean_survival(
        self, time_term: Array, time_indices: Array, group_count: int
    ) -> Array:
        from survbench.models.bart.lookup import sum_survival

        total = np.zeros((group_count, *time_indices.shape))
        sum_survival(self.risk.T, time_term, *self.posterior.survival_table, time_indices, total)
        total /= len(time_term) // group_count
        return total
