"""Performance within subgroups of the held-out patients."""

from collections.abc import Iterator, Sequence

import numpy as np

from survbench.data.subgroups import Subgrouping
from survbench.evaluation.pooled import PooledPredictions
from survbench.metrics.registry import AUC, BRIER, C_INDEX, CALIBRATION_SLOPE, OBSERVED_EXPECTED
from survbench.records import Array
from survbench.stats.product_limit import ProductLimit
from survbench.store.evaluation import SubgroupValue

SUBGROUP_HORIZON_METRICS = (AUC, BRIER, OBSERVED_EXPECTED, CALIBRATION_SLOPE)
MIN_EVENT_COUNT = 10
"""With fewer events, a subgroup is not scored: its intervals would not have their coverage."""
MAX_UNOBSERVED_FRACTION = 0.05
"""Under delayed entry: the fraction of the risk that may precede a subgroup's first entry."""


def estimate_subgroup_metrics(
    pooled: PooledPredictions, subgroups: Sequence[Subgrouping], at_horizon: bool
) -> Iterator[SubgroupValue]:
    """Yield, for each subgroup, C or else the metrics at the horizon of `pooled`."""
    metrics = SUBGROUP_HORIZON_METRICS if at_horizon else (C_INDEX,)
    horizon = pooled.held_out.horizon if at_horizon else None
    pool = pooled.pool
    for column, level, indices in _iter_groups(subgroups, pool.rows):
        outcome, rows = pool.ipcw.outcome.take(indices), pool.rows[indices]
        counted_events = outcome.event & (outcome.time <= (horizon or np.inf))
        reason = None
        if len(np.unique(pool.unit[indices[counted_events]])) < MIN_EVENT_COUNT:
            reason = f"fewer than {MIN_EVENT_COUNT} events"
        elif horizon and outcome.entry is not None:
            reason = _explain_late_entry(pool.ipcw.product_limit, outcome.entry.min(), horizon)
        subset = None if reason else pooled.take(indices)
        labels = {
            "model": pooled.model,
            "column": column,
            "level": level,
            "patients": len(np.unique(pool.unit[indices])),
            "events": len(np.unique(rows[outcome.event])),
            "time": horizon,
        }
        for metric in metrics:
            fields = {"reason": reason}
            if subset:
                value = subset.estimate_metric(metric)
                fields = value.model_dump(include={"estimate", "low", "high", "reason"})
            yield SubgroupValue(metric=metric.name, **labels, **fields)


def _explain_late_entry(estimate: ProductLimit, first_entry: float, horizon: float) -> str | None:
    """Return why a subgroup's observed risk would omit the events before `first_entry`, or None."""
    steps = np.searchsorted(estimate.times, [first_entry, horizon], side="right")
    unobserved_risk, total_risk = 1 - estimate.survival[steps]
    if unobserved_risk <= MAX_UNOBSERVED_FRACTION * total_risk:
        return None
    return f"no patient enters before time {first_entry:g}; set a later `scoring.start`"


def _iter_groups(subgroups: Sequence[Subgrouping], rows: Array) -> Iterator[tuple[str, str, Array]]:
    """Yield the column, the level and the indices into `rows` of each non-empty subgroup."""
    for subgrouping in subgroups:
        order = np.argsort(subgrouping.codes[rows], kind="stable")
        codes, starts = np.unique(subgrouping.codes[rows[order]], return_index=True)
        for code, indices in zip(codes, np.split(order, starts[1:]), strict=True):
            yield subgrouping.column, subgrouping.levels[code], indices
