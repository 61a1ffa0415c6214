"""The evaluation of models' predictions for test sets. It needs no results file."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from survbench.config.scoring import ScoringConfig
from survbench.data.subgroups import Subgrouping
from survbench.evaluation import calibration
from survbench.evaluation.decision_curves import DecisionCurves
from survbench.evaluation.held_out import HeldOutSets
from survbench.evaluation.model_scores import ModelScores
from survbench.evaluation.subgroups import estimate_subgroup_metrics
from survbench.metrics.registry import PRIMARY_METRIC
from survbench.metrics.time_grid import (
    compute_default_horizon,
    find_recordable_times,
    select_scored_times,
)
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.multiple_testing import adjust_holm
from survbench.store.evaluation import Comparison, Evaluation
from survbench.warning_records import WarningRecord, create_warning


def evaluate_predictions(
    test_sets: HeldOutSets,
    predictions: Mapping[str, Mapping[int, Prediction]],
    times: Array,
    scoring: ScoringConfig,
    seed: int = 0,
    subgroups: Sequence[Subgrouping] = (),
) -> Evaluation:
    """Score each model's predictions, which are keyed by split and have their curves at `times`.

    Curves must be conditional on `test_sets.start_time`. The reference is `scoring.reference`, or
    else the first model. At most two models' influence values are in memory at a time.
    """
    scored_indices, notes = _find_scored_indices(test_sets, times, scoring.until)
    horizon_indices = _find_horizon_indices(test_sets, times, scored_indices, scoring)
    decision_curves = _create_decision_curves(test_sets, times[horizon_indices], scoring)

    def score_model(model: str) -> ModelScores:
        held_out = test_sets.align_predictions(predictions[model], times)
        return ModelScores(model, held_out, test_sets, scored_indices)

    reference = score_model(scoring.reference or next(iter(predictions)))
    records: dict[str, list[Any]] = defaultdict(list)
    for model in predictions:
        scores = reference if model == reference.model else score_model(model)
        records["metrics"] += scores.estimate_metrics(seed)
        records["curves"] += scores.aggregate_curves()
        if scores is not reference:
            records["comparisons"] += scores.compare_with(reference)
        if subgroups and (pooled := scores.pool_predictions(0)):
            records["subgroups"] += estimate_subgroup_metrics(pooled, subgroups, at_horizon=False)
        for index in horizon_indices:
            horizon, pooled = float(times[index]), scores.pool_predictions(index)
            records["horizons"] += scores.estimate_horizon_metrics(index, horizon, pooled)
            if pooled:
                records["subgroups"] += estimate_subgroup_metrics(
                    pooled, subgroups, at_horizon=True
                )
            if pooled and pooled.held_out.has_curves:
                records["calibration"] += calibration.compute_calibration_points(pooled)
                records["calibration_curves"] += calibration.compute_calibration_curves(pooled)
                if horizon in decision_curves:
                    records["decision_curves"] += decision_curves[horizon].estimate_model(pooled)
    for horizon in dict.fromkeys(point.time for point in records["decision_curves"]):
        records["decision_curves"] += decision_curves[horizon].estimate_default_policies()

    ranked = (value for value in records["metrics"] if value.metric == PRIMARY_METRIC)
    best_model = max(ranked, key=lambda value: value.estimate or 0.0).model
    return Evaluation(
        times=times[scored_indices].tolist(),
        start_time=test_sets.start_time,
        has_competing_risks=bool(test_sets.outcome.competing_causes)
        and not test_sets.outcome.is_start_stop,
        reference=reference.model,
        best_model=best_model,
        comparisons=_apply_holm_adjustment(records.pop("comparisons", [])),
        miscalibration=calibration.find_miscalibration(
            [value for value in records["horizons"] if value.model == best_model]
        ),
        net_benefit=[
            point
            for point in records["decision_curves"]
            if point.threshold in scoring.thresholds or not scoring.thresholds
        ],
        notes=notes,
        **records,
    )


def _find_scored_indices(
    test_sets: HeldOutSets, times: Array, until: float | None
) -> tuple[Array, list[WarningRecord]]:
    """Return the indices of the scored `times`, and a warning if they end before `until`."""
    indices = select_scored_times(times, test_sets.outcomes, until, test_sets.start_time)
    is_recordable = find_recordable_times(times[indices], test_sets.outcome, test_sets.start_time)
    indices = indices[is_recordable | (times[indices] == until)]
    if not until or times[indices[-1]] >= until:
        return indices, []
    template = (
        "scoring.until is {until:g}, which is past the end of follow-up in a test set. "
        "Scores stop at {end:g}."
    )
    end = float(times[indices[-1]])
    return indices, [create_warning("short_follow_up", template, until=until, end=end)]


def _find_horizon_indices(
    test_sets: HeldOutSets, times: Array, scored_indices: Array, scoring: ScoringConfig
) -> list[int]:
    """Return the indices of the horizons in `times`. Start-stop rows have none."""
    if test_sets.outcome.is_start_stop:
        return []
    if scoring.times:
        return np.flatnonzero(np.isin(times, scoring.times)).tolist()
    default_horizon = compute_default_horizon(test_sets.outcome, test_sets.start_time)
    return [int(scored_indices[np.abs(times[scored_indices] - default_horizon).argmin()])]


def _create_decision_curves(
    test_sets: HeldOutSets, horizons: Array, scoring: ScoringConfig
) -> dict[float, DecisionCurves]:
    """Return the decision curves of the horizons within the test rows' follow-up."""
    curves = {}
    for horizon in horizons.tolist():
        pool = test_sets.pool_splits(range(len(test_sets.outcomes)))
        with suppress(UndefinedMetricError):
            curves[horizon] = DecisionCurves(pool, horizon, scoring.thresholds)
    return curves


def _apply_holm_adjustment(comparisons: Iterable[Comparison]) -> list[Comparison]:
    """Set `p_adjusted` by Holm's method, with one family of tests per metric."""
    adjusted, families = list(comparisons), defaultdict(list)
    for index, comparison in enumerate(adjusted):
        if comparison.p_value is not None:
            families[comparison.metric].append(index)
    for family in families.values():
        p_values = adjust_holm(np.array([adjusted[index].p_value for index in family]))
        for index, p_adjusted in zip(family, p_values.tolist(), strict=True):
            adjusted[index] = adjusted[index].model_copy(update={"p_adjusted": p_adjusted})
    return adjusted
