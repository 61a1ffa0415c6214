"""Means of a metric over splits, their intervals, and paired differences between models."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from survbench.evaluation.held_out import HeldOutSets
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.registry import Metric
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.intervals import SplitVariance, compute_confidence_interval, compute_p_value
from survbench.store.evaluation import Comparison, MetricCurve, MetricValue


class SplitScores(NamedTuple):
    """One model's scores on one metric, keyed by the splits where the metric is defined."""

    model: str
    metric: str
    scores: dict[int, Score]
    reason: str | None
    """Why the metric is undefined, if it is for any split."""

    @property
    def mean(self) -> float:
        weighted_sum = sum(score.weight * score.value for score in self.scores.values())
        return weighted_sum / self._total_weight

    def compute_variance(self, test_sets: HeldOutSets) -> SplitVariance:
        total_weight = self._total_weight
        return test_sets.compute_variance(
            {
                split: score.influence * (score.weight / total_weight)
                for split, score in self.scores.items()
            }
        )

    @property
    def _total_weight(self) -> float:
        return sum(score.weight for score in self.scores.values())


def score_splits(
    model: str, metric: Metric, predictions: Mapping[int, HeldOutPredictions]
) -> SplitScores:
    scores, reason = {}, None if predictions else "no fit has finished"
    for split, held_out in predictions.items():
        try:
            scores[split] = metric.compute_score(held_out)
        except UndefinedMetricError as undefined:
            reason = str(undefined)
    return SplitScores(model, metric.name, scores, reason)


def estimate_metric(
    split_scores: SplitScores, metric: Metric, test_sets: HeldOutSets, variance_inflation: float
) -> MetricValue:
    """Return the mean over splits, its 95% interval and the quartiles of the split scores.

    `variance_inflation` is the fraction of variance that training adds.
    """
    model, metric_name, scores, reason = split_scores
    by_split = tuple(
        scores[split].value if split in scores else None
        for split in range(len(test_sets.test_indices))
    )
    if not scores:
        return MetricValue(model=model, metric=metric_name, reason=reason, by_split=by_split)
    error = split_scores.compute_variance(test_sets).compute_standard_error(variance_inflation)
    low, high = compute_confidence_interval(split_scores.mean, error, metric.scale)
    values = [score.value for score in scores.values()]
    lower, median, upper = np.quantile(values, (0.25, 0.5, 0.75))
    return MetricValue(
        model=model,
        metric=metric_name,
        estimate=split_scores.mean,
        low=low,
        high=high,
        median=median,
        lower_quartile=lower,
        upper_quartile=upper,
        splits=len(scores),
        reason=reason,
        by_split=by_split,
    )


def compare_scores(
    split_scores: SplitScores,
    reference: SplitScores,
    test_sets: HeldOutSets,
    variance_inflation: float,
) -> Comparison:
    """Test the paired difference on the splits where both models have a score.

    Influence values are subtracted per patient, so the variance common to both models cancels.
    """
    comparison = Comparison(
        model=split_scores.model, reference=reference.model, metric=split_scores.metric
    )
    differences = {
        split: score.subtract_paired(reference_score)
        for split, score in split_scores.scores.items()
        if (reference_score := reference.scores.get(split)) is not None
    }
    if not differences:
        return comparison.model_copy(update={"reason": "no split has a value for both models"})
    paired = split_scores._replace(scores=differences)
    standard_error = paired.compute_variance(test_sets).compute_standard_error(variance_inflation)
    low, high = compute_confidence_interval(paired.mean, standard_error)
    p_value = compute_p_value(paired.mean, standard_error)
    fields = {"difference": paired.mean, "low": low, "high": high, "p_value": p_value}
    return comparison.model_copy(update=fields | {"splits": len(differences)})


def aggregate_curves(split_scores: SplitScores) -> MetricCurve:
    """Return the mean and quartiles at each time, over the splits with a value at that time."""
    curves = np.array([score.curve for score in split_scores.scores.values()])
    # Only leading values can be NaN: those before the split's first event.
    padding = (None,) * int(np.isnan(curves).all(axis=0).sum())
    observed_curves = curves[:, len(padding) :]
    # Equal to `np.nanquantile`, which loops over the times and is slow.
    last_indices = np.sum(~np.isnan(observed_curves), axis=0) - 1
    positions, ordered = np.outer((0.25, 0.5, 0.75), last_indices), np.sort(observed_curves, axis=0)
    below, above = (
        np.take_along_axis(ordered, bound(positions).astype(np.intp), 0)
        for bound in (np.floor, np.ceil)
    )
    lower, median, upper = below + (above - below) * (positions % 1)
    return MetricCurve(
        model=split_scores.model,
        metric=split_scores.metric,
        estimate=(*padding, *np.nanmean(observed_curves, axis=0)),
        median=(*padding, *median),
        lower_quartile=(*padding, *lower),
        upper_quartile=(*padding, *upper),
    )
