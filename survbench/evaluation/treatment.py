"""Tests and intervals for each model's treatment recommendations, over the splits."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np

from survbench.evaluation.held_out import HeldOutSets, get_successful_fits
from survbench.records import Array
from survbench.stats.curves import StepFunction, compute_median_time
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.intervals import (
    SplitVariance,
    compute_confidence_interval,
    compute_p_value,
    compute_training_variance_fraction,
)
from survbench.store.evaluation import GroupCurve, PolicyValue, Recommendation
from survbench.store.results import Results
from survbench.treatment.contrasts import compute_recommendation_weights
from survbench.treatment.emulated_trial import EmulatedTrial, PolicyEstimate
from survbench.treatment.restricted_mean import compute_pseudo_event_error
from survbench.warning_records import WarningRecord

MAX_CURVE_POINTS = 400


class TreatmentEvaluation(NamedTuple):
    recommendations: tuple[Recommendation, ...] = ()
    policies: tuple[PolicyValue, ...] = ()
    notes: tuple[WarningRecord, ...] = ()


class _PooledTrial(NamedTuple):
    """The trial that the test rows of `splits` emulate."""

    trial: EmulatedTrial
    test_sets: HeldOutSets
    splits: tuple[int, ...]

    def compute_variance(self, score: Score) -> SplitVariance:
        influence = np.zeros(len(self.trial.is_row_included))
        influence[self.trial.is_row_included] = score.influence
        return self.test_sets.pool_splits(self.splits).compute_variance(influence)


def get_arm_risks(results: Results, model: str) -> dict[int, Array]:
    """Return each split's predicted risks under every arm, shape (test rows, arms)."""
    fits = get_successful_fits(results, model)
    return {split: fit.arm_risk for split, fit in fits.items() if fit.arm_risk is not None}


def evaluate_treatment(
    results: Results, test_sets: HeldOutSets, max_horizon: float
) -> TreatmentEvaluation:
    """Evaluate each single-arm policy, and each model on the splits that it completed."""
    if results.outcomes.arm is None:
        return TreatmentEvaluation()

    @cache
    def pool_trial(splits: tuple[int, ...]) -> _PooledTrial:
        trial = EmulatedTrial(results.outcomes, test_sets.pool_splits(splits).rows, max_horizon)
        return _PooledTrial(trial, test_sets, splits)

    full = pool_trial(tuple(range(len(test_sets.test_indices))))
    recommendations = []
    policies = [
        _build_policy_value(full.trial, policy, full.compute_variance(policy.mean), 0.0, arm=arm)
        for arm, policy in full.trial.fixed_policies.items()
    ]
    for model in results.config.models:
        if risks := get_arm_risks(results, model):
            recommendation, values = _evaluate_model(pool_trial(tuple(risks)), model, risks)
            recommendations.append(recommendation)
            policies += values
    notes = tuple(full.trial.iter_warnings())
    return TreatmentEvaluation(tuple(recommendations), tuple(policies), notes)


def _evaluate_model(
    pooled: _PooledTrial, model: str, risks: Mapping[int, Array]
) -> tuple[Recommendation, list[PolicyValue]]:
    trial = pooled.trial
    weights_by_split = [
        compute_recommendation_weights(np.where(trial.is_arm_compared, risk, np.inf))
        for risk in risks.values()
    ]
    recommended = np.concatenate(weights_by_split)[trial.is_row_included]
    if not np.ptp(recommended[:, trial.is_arm_compared], axis=1).any():
        return Recommendation(model=model, reason="it gives every arm the same risk"), []
    followed = trial.select_received_arm(recommended)
    recommendation = Recommendation(
        model=model,
        followed=trial.patient_fraction @ followed,
        not_followed=trial.patient_fraction @ (1 - followed),
        shares=tuple(np.average(recommended, axis=0, weights=trial.patient_fraction)),
        one_arm_for_all=not any(np.ptp(weights, axis=0).any() for weights in weights_by_split),
    )
    if not (recommendation.followed and recommendation.not_followed):
        quantifier = "every" if recommendation.followed else "no"
        reason = f"{quantifier} held-out patient received the recommended arm"
        return recommendation.model_copy(update={"reason": reason}), []

    group_weights = trial.weight * followed, trial.weight * (1 - followed)
    statistic, p_value, variance_inflation = _compare_groups(pooled, *group_weights)
    fields: dict[str, object] = {"logrank_p": p_value, "followed_is_better": statistic < 0}
    for name, weight in zip(("followed", "not_followed"), group_weights, strict=True):
        curve, end = trial.groups.estimate_survival(weight)
        fields[f"{name}_curve"] = _downsample_curve(curve, end)
        if not trial.has_competing_risks and np.isfinite(median := compute_median_time(curve)):
            fields[f"median_{name}"] = median
    policy_values = []
    with suppress(UndefinedMetricError):
        policy_values = list(_evaluate_policy(pooled, model, followed, variance_inflation))
    return recommendation.model_copy(update=fields), policy_values


def _compare_groups(
    pooled: _PooledTrial, first_group: Array, second_group: Array
) -> tuple[float, float, float]:
    """Return the log-rank statistic, its p-value, and the variance fraction due to training."""
    log_rank = pooled.trial.groups.compute_log_rank(first_group, second_group)
    null_variance = pooled.trial.groups.compute_null_variance(first_group, second_group)
    scale = max(null_variance / max(log_rank.influence @ log_rank.influence, 1e-300), 1.0) ** 0.5
    variance = pooled.compute_variance(log_rank._replace(influence=scale * log_rank.influence))
    inflation = 0.0
    if pooled.test_sets.is_resampled:
        inflation = compute_training_variance_fraction(-log_rank.value, variance)
    p_value = compute_p_value(log_rank.value, variance.compute_standard_error(inflation))
    return log_rank.value, p_value, inflation


def _evaluate_policy(
    pooled: _PooledTrial, model: str, followed: Array, variance_inflation: float
) -> Iterator[PolicyValue]:
    trial = pooled.trial
    policy = trial.estimate_policy(followed)
    gains = {arm: policy.subtract_estimate(fixed) for arm, fixed in trial.fixed_policies.items()}
    gain_variances = {arm: pooled.compute_variance(gain.mean) for arm, gain in gains.items()}
    # Training variance is that of the difference from the closest single-arm policy.
    min_gain_variance = min(variance.unaveraged for variance in gain_variances.values())
    variance = pooled.compute_variance(policy.mean)._replace(unaveraged=min_gain_variance)
    yield _build_policy_value(trial, policy, variance, variance_inflation, model=model)
    for arm, gain in gains.items():
        yield _build_policy_value(
            trial, gain, gain_variances[arm], variance_inflation, model=model, arm=arm
        )


def _build_policy_value(
    trial: EmulatedTrial,
    policy: PolicyEstimate,
    variance: SplitVariance,
    variance_inflation: float,
    model: str | None = None,
    arm: str | None = None,
) -> PolicyValue:
    standard_error = np.hypot(
        variance.compute_standard_error(variance_inflation),
        compute_pseudo_event_error(policy.weight, trial.patient_fraction, trial.horizon),
    )
    low, high = compute_confidence_interval(policy.mean.value, standard_error)
    return PolicyValue(
        model=model,
        arm=arm,
        until=trial.horizon,
        estimate=policy.mean.value,
        low=low,
        high=high,
        measure="rmtl" if trial.has_competing_risks else "rmst",
    )


def _downsample_curve(curve: StepFunction, end_time: float) -> GroupCurve:
    steps = np.unique(np.linspace(0, len(curve.times), MAX_CURVE_POINTS).round().astype(int))
    return GroupCurve(
        times=(*np.append(0.0, curve.times)[steps], end_time),
        survival=(*curve.values[steps], curve.values[-1]),
    )
