"""Held-out permutation importance: the fall in the C-index when an input is shuffled."""

import numpy as np

from survbench.data.cohort import Cohort
from survbench.inspection.inputs import FIRST_INPUT, select_inputs
from survbench.inspection.probe import MAX_CANDIDATES, Probe
from survbench.metrics.concordance import compute_harrell_c
from survbench.models.pipeline import Pipeline
from survbench.stats.start_time import condition_on_start
from survbench.stats.subsampling import sample_rows

MAX_SPLITS = 5
"""Importance is measured on the first few splits."""
PREDICTION_BUDGET = 8_000
"""The approximate number of permuted rows that one model predicts, over all splits."""
MAX_CELLS = 4_000_000
"""The maximum size of the sample of test rows, unless it has only `MIN_SAMPLE_SIZE` rows."""
MIN_SAMPLE_SIZE = 100
MAX_REPEATS = 5


def compute_importance(
    pipeline: Pipeline, test: Cohort, split: int, is_only_split: bool
) -> dict[str, float]:
    """Return the importance of up to `MAX_CANDIDATES` inputs, on one split's raw `test` rows.

    The inputs are chosen without the test outcomes. The result is empty if C is undefined.
    """
    if split >= MAX_SPLITS:
        return {}
    rng = np.random.default_rng(split)
    input_count = np.clip(len(pipeline.required_columns), 1, MAX_CANDIDATES)
    budget = PREDICTION_BUDGET // (1 if is_only_split else MAX_SPLITS) // input_count
    size = max(min(budget, MAX_CELLS // max(test.x.shape[1], 1)), MIN_SAMPLE_SIZE)
    is_followed, outcome = condition_on_start(test.outcome, pipeline.start_time)
    rows = sample_rows(len(outcome), size, rng)
    x, outcome = test.x[np.flatnonzero(is_followed)[rows]], outcome.take(rows)
    if not outcome.event.any():
        return {}
    probe = Probe(pipeline, x, select_inputs(pipeline, x, MAX_CANDIDATES))
    repeat_count = np.clip(min(size // len(x), MAX_CANDIDATES // input_count), 1, MAX_REPEATS)
    substitutions = [
        {input_index: rng.permutation(probe.rows[:, input_index])}
        for input_index in range(FIRST_INPUT, probe.rows.shape[1])
        for _ in range(repeat_count)
    ]
    risks = probe.evaluate_substitutions(probe.predict_risk, probe.rows, [{}, *substitutions])
    if np.ptp(risks[0]) == 0:
        return {}
    original, *permuted = (compute_harrell_c(outcome, risk) for risk in risks)
    decreases = original - np.reshape(permuted, (-1, repeat_count)).mean(axis=1)
    return {} if np.isnan(original) else dict(zip(probe.names, decreases.tolist(), strict=True))
