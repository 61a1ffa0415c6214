"""Stacking weights from held-out survival curves, shrunk towards equal weights."""

import numpy as np

from survbench.records import Array
from survbench.stats.influence import UndefinedMetricError
from survbench.stats.ipcw import IpcwOutcome


def compute_error_gram(ipcw: IpcwOutcome, survival: Array, times: Array) -> Array:
    """Return the (members, members) error Gram matrix A of `survival` (members, rows, times).

    For weights w that sum to 1, w' A w is the weighted curve's Brier score (Graf et al. 1999),
    summed over rows and averaged over the `times` at which a row is under observation. A row counts
    only after its entry, and in proportion to its case weight.
    """
    outcome, is_event_free = ipcw.outcome, ipcw.get_survivor_mask(times)
    is_scored = (times < ipcw.last_time) & is_event_free.any(axis=0)
    times, is_event_free = times[is_scored], is_event_free[:, is_scored]
    try:
        survivor_weight = ipcw.compute_survivor_weight(times) if len(times) else None
    except UndefinedMetricError:
        survivor_weight = None
    if survivor_weight is None:
        return np.zeros((len(survival), len(survival)))
    event_weight = ipcw.event_weight[:, None] * (outcome.time[:, None] <= times)
    weight = np.where(is_event_free, survivor_weight, event_weight)
    weight *= 1.0 if outcome.weight is None else outcome.weight[:, None] / outcome.weight.mean()
    errors = (survival[..., is_scored] - is_event_free) * np.sqrt(weight)
    errors = errors.reshape(len(survival), -1)
    return errors @ errors.T / len(times)


def solve_stacking_weights(gram: Array, shrinkage: float) -> Array:
    """Minimise w' A w + shrinkage w' w over the simplex, where A is `gram`.

    The penalty is minimal at equal weights. Unlike A, it does not grow with the row count, so it
    dominates in small cohorts and is negligible in large ones.
    """
    from scipy.optimize import nnls

    # The minimiser of w' M w - 2 sum(w) over w >= 0 has the same KKT conditions, up to scale.
    cholesky_factor = np.linalg.cholesky(gram + shrinkage * np.eye(len(gram)))
    weights, _ = nnls(cholesky_factor.T, np.linalg.solve(cholesky_factor, np.ones(len(gram))))
    return weights / weights.sum()
