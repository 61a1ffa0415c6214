"""Decision curves: the net benefit of treating the patients whose risk reaches a threshold."""

import math
from collections.abc import Iterator, Sequence
from contextlib import suppress

import numpy as np

from survbench.evaluation.held_out import PooledSet
from survbench.evaluation.pooled import PooledPredictions
from survbench.metrics.horizon_outcome import HorizonOutcome
from survbench.metrics.net_benefit import compute_net_benefit, compute_positive_fractions
from survbench.records import Array
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.intervals import compute_confidence_interval
from survbench.store.evaluation import NetBenefit

TREAT_ALL, TREAT_NONE = "treat-all", "treat-none"
THRESHOLD_STEPS = (0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.025, 0.05)
THRESHOLD_COUNT = 18


class DecisionCurves:
    """Net benefit at one horizon, on one grid of thresholds for all models.

    The grid has `requested_thresholds`, and even steps up to about twice the incidence.
    """

    def __init__(
        self, pool: PooledSet, horizon: float, requested_thresholds: Sequence[float]
    ) -> None:
        self._pool, self._outcome = pool, HorizonOutcome(pool.ipcw, horizon)
        min_step = min(2 * self._outcome.incidence.value / THRESHOLD_COUNT, THRESHOLD_STEPS[-1])
        step = next(step for step in THRESHOLD_STEPS if step >= min_step)
        grid = np.round(step * np.arange(1, THRESHOLD_COUNT + 1), 4).tolist()
        self._thresholds = sorted({*grid, *requested_thresholds})

    def estimate_default_policies(self) -> Iterator[NetBenefit]:
        """Yield the curves of treating all patients and of treating none."""
        for label, probability in ((TREAT_ALL, 1.0), (TREAT_NONE, 0.0)):
            probabilities = np.full(len(self._pool.rows), probability)
            yield from self._estimate_curve(label, self._pool, self._outcome, probabilities, 0.0)

    def estimate_model(self, pooled: PooledPredictions) -> Iterator[NetBenefit]:
        """Yield one model's curve, unless the splits that it finished end before the horizon."""
        held_out = pooled.held_out
        with suppress(UndefinedMetricError):
            outcome, probability = held_out.horizon_outcome, held_out.horizon_probability
            yield from self._estimate_curve(
                pooled.model, pooled.pool, outcome, probability, pooled.variance_inflation
            )

    def _estimate_curve(
        self,
        label: str,
        pool: PooledSet,
        outcome: HorizonOutcome,
        probability: Array,
        variance_inflation: float,
    ) -> Iterator[NetBenefit]:
        # With few treated patients, a true or a false positive may be absent by chance, so the
        # variance of one of each is added. Constant predictions treat all patients or none.
        is_varying = np.ptp(probability) > 0
        patient_mass = np.sum(np.bincount(pool.patient, outcome.mass) ** 2) * is_varying
        treated_count = -1
        for threshold in self._thresholds:
            is_treated = probability >= threshold
            if treated_count != (treated_count := int(is_treated.sum())):
                fractions = compute_positive_fractions(outcome, is_treated)
            score = compute_net_benefit(*fractions, threshold)
            variance = pool.compute_variance(score.influence)
            error = math.hypot(
                variance.compute_standard_error(variance_inflation),
                patient_mass,
                patient_mass * threshold / (1 - threshold),
            )
            low, high = compute_confidence_interval(score.value, error)
            yield NetBenefit(
                model=label,
                time=outcome.horizon,
                threshold=threshold,
                estimate=score.value,
                low=low,
                high=high,
            )
