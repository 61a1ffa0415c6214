"""MCMC convergence diagnostics for a sum of trees, computed on identifiable quantities."""

from typing import Any

import numpy as np
from numpyro.diagnostics import effective_sample_size, split_gelman_rubin

from survbench.data.cohort import Cohort
from survbench.models.bart.posterior import TreePosterior
from survbench.records import Array
from survbench.warning_records import create_warning

MAX_FULL_TREE_FRACTION = 0.1
TARGET_RHAT, TARGET_ESS = 1.03, 100
"""Sampling stops at these medians over patients."""
_MAX_PATIENTS = 200
_MIN_DRAWS = 4


def compute_diagnostics(
    posterior: TreePosterior, cohort: Cohort, acceptance_rate: float
) -> dict[str, Any]:
    """Return notes, diagnostics and traces, from training-row survival at the median time."""
    survival = _predict_monitored_survival(posterior, cohort)
    leaf_counts = 1 + (posterior.path[..., 1:] != 0).sum(axis=-1)
    full_tree_fraction = float(np.mean(leaf_counts == posterior.path.shape[-1]))
    diagnostics = {
        "acceptance": acceptance_rate,
        "leaves": float(leaf_counts.mean()),
        "full_trees": full_tree_fraction,
    }
    notes = []
    nonconstant_survival = survival[..., np.ptp(survival, axis=1).min(axis=0) > 0]
    if nonconstant_survival.shape[1] >= _MIN_DRAWS and nonconstant_survival.size:
        rhat = split_gelman_rubin(nonconstant_survival)
        ess = effective_sample_size(nonconstant_survival)
        diagnostics |= {
            "rhat": float(np.median(rhat)),
            "rhat_max": float(rhat.max()),
            "ess": float(np.median(ess)),
        }
    else:
        notes.append(
            create_warning(
                "too_few_draws", "There are too few draws to judge convergence. Increase `draws`."
            )
        )
    if full_tree_fraction > MAX_FULL_TREE_FRACTION:
        notes.append(
            create_warning(
                "full_trees",
                f"Over {MAX_FULL_TREE_FRACTION:.0%} of the trees are at the leaf limit."
                " Increase `max_leaves` or `trees`.",
            )
        )
    traces = {
        "mean survival at the median time": survival.mean(axis=-1),
        "sigma": posterior.sigma.reshape(posterior.chains, -1),
        "leaves per tree": leaf_counts.mean(axis=1).reshape(posterior.chains, -1),
    }
    return {"notes": tuple(notes), "diagnostics": diagnostics, "traces": traces}


def has_converged(diagnostics: dict[str, float]) -> bool:
    """Return whether more sweeps are unnecessary, or could not be judged from the kept draws."""
    if "rhat" not in diagnostics:
        return True
    return diagnostics["rhat"] <= TARGET_RHAT and diagnostics["ess"] >= TARGET_ESS


def _predict_monitored_survival(posterior: TreePosterior, cohort: Cohort) -> Array:
    """Return survival at the median time, (chains, draws, at most `_MAX_PATIENTS` patients).

    With delayed entry it is conditional on the lower quartile of the entry times, because the data
    do not identify the hazard before entry.
    """
    x = cohort.x[:: -(-len(cohort) // _MAX_PATIENTS)]
    draws = posterior.predict_draws(x)
    survival = draws.predict_survival(np.array([posterior.clock.unit]))[..., 0]
    if cohort.outcome.entry is not None:
        start_time = np.quantile(cohort.outcome.entry, [0.25])
        survival /= np.maximum(draws.predict_survival(start_time)[..., 0], 1e-30)
    return survival.T.reshape(posterior.chains, -1, len(x))
