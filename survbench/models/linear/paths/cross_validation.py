"""Cross-validated partial likelihood along a path (Verweij and van Houwelingen 1993)."""

from collections.abc import Iterable, Iterator

import numpy as np

from survbench.data.outcome import Outcome
from survbench.models.linear.paths.solver_state import Path
from survbench.records import Array
from survbench.stats.risk_sets import Ties, build_risk_sets, compute_partial_log_likelihood

MIN_IMPROVEMENT = 1e-3
MAX_DETERIORATION = 10.0


def iter_held_out_likelihoods(
    path: Path, outcome: Outcome, ties: Ties, fold: Array
) -> Iterator[float]:
    """Yield the held-out log partial likelihood at each point, advancing all folds together.

    A fold contributes the likelihood of all rows minus that of its training rows, so it need not
    contain events.
    """
    full_sets = build_risk_sets(outcome, ties)
    fold_paths = []
    for fold_index in np.unique(fold):
        rows = np.flatnonzero(fold != fold_index)
        if len(rows):
            sets = build_risk_sets(outcome.take(rows), ties)
            fold_paths.append(path(sets._replace(order=rows[sets.order])))
    for points in zip(*fold_paths, strict=True):
        log_risk = np.stack([point.log_risk[full_sets.order] for point in points])
        training_likelihood = sum(point.log_likelihood for point in points)
        yield compute_partial_log_likelihood(log_risk, full_sets).sum() - training_likelihood


def apply_early_stopping(likelihoods: Iterable[float], stopping_rounds: int) -> Array:
    """Consume `likelihoods` until they stop improving, and return the values consumed.

    Stops after `stopping_rounds` values without a gain of `MIN_IMPROVEMENT`, or after two that are
    more than `MAX_DETERIORATION` below the best. This skips the overfitted end of a path, which is
    by far the most expensive part. Empty input gives a single 0.
    """
    curve: list[float] = []
    for likelihood in likelihoods:
        curve.append(likelihood)
        best = max(curve)
        has_stalled = (
            len(curve) > stopping_rounds and best < max(curve[:-stopping_rounds]) + MIN_IMPROVEMENT
        )
        if has_stalled or max(curve[-2:]) < best - MAX_DETERIORATION:
            break
    return np.array(curve or [0.0])
