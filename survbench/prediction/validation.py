"""External validation: a final fit's predictions scored on an independent cohort."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survbench.config.scoring import ScoringConfig
from survbench.data.cohort import Cohort
from survbench.data.subgroups import Subgrouping
from survbench.errors import InputError
from survbench.evaluation.held_out import HeldOutSets
from survbench.evaluation.scoring import evaluate_predictions
from survbench.metrics.time_grid import build_time_grid, explain_unusable_time
from survbench.models.pipeline import Pipeline
from survbench.stats.start_time import select_start_time
from survbench.store.evaluation import Evaluation


def score_external_cohort(
    label: str,
    pipeline: Pipeline,
    cohort: Cohort,
    scoring: ScoringConfig,
    horizons: Sequence[float] | None,
) -> Evaluation:
    """Score raw rows. The default `horizons` are those of `scoring` that the cohort covers."""
    outcome = cohort.outcome
    if pipeline.start_time and outcome.entry is None:  # all entry times are 0
        outcome = replace(outcome, entry=np.zeros(len(outcome)))
    start_time = max(pipeline.start_time, select_start_time(outcome))
    # Scores stop within the follow-up of both cohorts.
    time = np.minimum(outcome.time, pipeline.follow_up * 1.001)
    covered = replace(outcome, time=time, status=outcome.status * (time == outcome.time))
    if not (covered.event & (time > start_time)).any():
        raise InputError(
            f"--score: no patient has the event between times {start_time:g} and "
            f"{pipeline.follow_up:g}, which the model covers. Check the unit of time."
        )
    if horizons is None:
        horizons = [t for t in scoring.times if not explain_unusable_time(covered, t, start_time)]
    for horizon in (horizons := tuple(filter(None, horizons))):
        if reason := explain_unusable_time(covered, horizon, start_time):
            raise InputError(f"--times: for these patients, {reason}")
    subgroups = [
        Subgrouping.from_column(column, values)
        for column, values in zip(cohort.columns, cohort.x.T, strict=True)
        if column.name in scoring.subgroups and not np.isnan(values).all()
    ]
    scoring = ScoringConfig(times=horizons, thresholds=scoring.thresholds, start=start_time or None)
    times = build_time_grid(covered, scoring)
    test_indices = [np.arange(len(cohort))]
    test_sets = HeldOutSets(
        outcome, cohort.patient, test_indices, start_time, cohort.has_patient_ids
    )
    predictions = {label: {0: pipeline.replace_start_time(start_time).predict(cohort.x, times)}}
    return evaluate_predictions(test_sets, predictions, times, scoring, subgroups=subgroups)
