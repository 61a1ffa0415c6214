"""All metric estimates of one model."""

from collections.abc import Iterator, Mapping
from functools import cached_property

import numpy as np

from survbench.evaluation.estimates import (
    SplitScores,
    aggregate_curves,
    compare_scores,
    estimate_metric,
    score_splits,
)
from survbench.evaluation.held_out import HeldOutSets
from survbench.evaluation.pooled import PooledPredictions
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.registry import AUC, BRIER, C_INDEX, HORIZON_METRICS, METRICS, R2
from survbench.records import Array
from survbench.stats.intervals import Z_95, compute_training_variance_fraction
from survbench.store.evaluation import Comparison, MetricCurve, MetricValue

BOOTSTRAP_RESAMPLE_COUNT = 1000
MAX_BOOTSTRAP_ROWS = 2000
"""The largest single test set whose C interval is bootstrapped. Larger ones gain no accuracy."""


class ModelScores:
    """Scores `predictions`, which are keyed by split, at the time indices `scored_indices`."""

    def __init__(
        self,
        model: str,
        predictions: Mapping[int, HeldOutPredictions],
        test_sets: HeldOutSets,
        scored_indices: Array,
    ) -> None:
        self.model, self._predictions, self._test_sets = model, predictions, test_sets
        is_prefix = scored_indices[-1] < len(scored_indices)  # a slice avoids a copy of the curves
        scored = self._select_times(slice(len(scored_indices)) if is_prefix else scored_indices)
        self.scores: dict[str, SplitScores] = {
            name: score_splits(model, metric, scored) for name, metric in METRICS.items()
        }

    @cached_property
    def variance_inflation(self) -> float:
        """The training variance fraction, estimated from the excess of its C over 0.5."""
        c_index = self.scores[C_INDEX.name]
        if not (self._test_sets.is_resampled and c_index.scores):
            return 0.0
        return compute_training_variance_fraction(
            c_index.mean - 0.5, c_index.compute_variance(self._test_sets)
        )

    def estimate_metrics(self, seed: int) -> list[MetricValue]:
        values = {
            name: estimate_metric(
                self.scores[name], metric, self._test_sets, self.variance_inflation
            )
            for name, metric in METRICS.items()
        }
        values[C_INDEX.name] = self._apply_bootstrap_interval(values[C_INDEX.name], seed)
        values[R2.name] = self._set_zero_r2_limit(values[R2.name])
        return list(values.values())

    def aggregate_curves(self) -> list[MetricCurve]:
        """Return the Brier score and AUC at each scored time."""
        curve_scores = (self.scores[metric.name] for metric in (BRIER, AUC))
        return [aggregate_curves(scores) for scores in curve_scores if scores.scores]

    def compare_with(self, reference: ModelScores) -> list[Comparison]:
        variance_inflation = max(self.variance_inflation, reference.variance_inflation)
        return [
            compare_scores(scores, reference.scores[name], self._test_sets, variance_inflation)
            for name, scores in self.scores.items()
        ]

    def pool_predictions(self, time_index: int) -> PooledPredictions | None:
        """Return the predictions of all finished splits at one time, or None if there is none."""
        if not self._predictions:
            return None
        pool = self._test_sets.pool_splits(list(self._predictions))
        predictions = self._select_times(slice(time_index, time_index + 1))
        held_out = pool.concatenate_predictions(predictions)
        return PooledPredictions(self.model, pool, held_out, self.variance_inflation)

    def estimate_horizon_metrics(
        self, time_index: int, time: float, pooled: PooledPredictions | None
    ) -> Iterator[MetricValue]:
        """Yield every horizon metric. `pooled` is the result of `pool_predictions(time_index)`."""
        predictions = self._select_times(slice(time_index, time_index + 1))
        if pooled and len(predictions) == 1:
            predictions = dict.fromkeys(predictions, pooled.held_out)  # share its cached values
        for metric in HORIZON_METRICS.values():
            if metric.is_pooled and pooled:
                value = pooled.estimate_metric(metric)
                split_count = 0 if value.estimate is None else len(predictions)
                yield value.model_copy(update={"time": time, "splits": split_count})
            else:
                scores = score_splits(self.model, metric, predictions)
                value = estimate_metric(scores, metric, self._test_sets, self.variance_inflation)
                yield value.model_copy(update={"time": time})

    def _select_times(self, indices: Array | slice) -> dict[int, HeldOutPredictions]:
        return {
            split: held_out.select_times(indices) for split, held_out in self._predictions.items()
        }

    def _apply_bootstrap_interval(self, c_index: MetricValue, seed: int) -> MetricValue:
        """Use a percentile bootstrap for one small test set, where C's distribution is skewed."""
        test_sets = self._test_sets
        if (
            test_sets.is_resampled
            or c_index.estimate is None
            or len(test_sets.test_indices[0]) > MAX_BOOTSTRAP_ROWS
        ):
            return c_index
        values = self._predictions[0].pairs.bootstrap_harrell_c(
            test_sets.patient_indices[0], BOOTSTRAP_RESAMPLE_COUNT, seed
        )
        low, high = np.nanquantile(values, (0.025, 0.975)).tolist()
        return c_index.model_copy(update={"low": low, "high": high})

    def _set_zero_r2_limit(self, r2: MetricValue) -> MetricValue:
        """Set an upper bound for an R2 of 0, such as that of a reversed risk score.

        Its influence values are all 0, so the bound is the limit as R2 approaches 0 from above.
        """
        risks = (held_out.risk for held_out in self._predictions.values())
        if r2.estimate != 0 or not any(map(np.ptp, risks)):
            return r2
        patient_count = self._test_sets.pool_splits(list(self._predictions)).patient_count
        return r2.model_copy(update={"high": -float(np.expm1(-(Z_95**2) / patient_count))})
