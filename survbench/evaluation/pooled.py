"""One model's predictions for the pooled test rows, and estimates computed once on them."""

from typing import NamedTuple

from survbench.evaluation.held_out import PooledSet
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.registry import Metric
from survbench.records import Array
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.intervals import compute_confidence_interval
from survbench.store.evaluation import MetricValue


class PooledPredictions(NamedTuple):
    model: str
    pool: PooledSet
    held_out: HeldOutPredictions
    """At one horizon."""
    variance_inflation: float
    """The fraction of variance that training adds."""

    def compute_standard_error(self, influence: Array) -> float:
        return self.pool.compute_variance(influence).compute_standard_error(self.variance_inflation)

    def estimate_metric(self, metric: Metric) -> MetricValue:
        value = MetricValue(model=self.model, metric=metric.name)
        try:
            score = metric.compute_score(self.held_out)
        except UndefinedMetricError as undefined:
            return value.model_copy(update={"reason": str(undefined)})
        standard_error = self.compute_standard_error(score.influence)
        low, high = compute_confidence_interval(score.value, standard_error, metric.scale)
        return value.model_copy(update={"estimate": score.value, "low": low, "high": high})

    def take(self, indices: Array) -> PooledPredictions:
        pool, held_out = self.pool.take(indices), self.held_out
        prediction = held_out.prediction.take(indices)
        subset = HeldOutPredictions.from_prediction(pool.ipcw, prediction, held_out.times)
        return self._replace(pool=pool, held_out=subset)
