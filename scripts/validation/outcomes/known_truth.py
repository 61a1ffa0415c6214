"""Compare each model's mean predicted curve with the truth, under competing risks or late entry.

python -m scripts.validation.outcomes.known_truth competing-risks|late-entry [--cohorts 20]

A cohort has 5,000 training rows and three standard normal covariates, of which the last is noise.
Hazards are Weibull and proportional, except that `lognormal` and `aft-tree` get log-normal times.
Curves are averaged over 1,000 new patients, and compared with those patients' true mean curve.
"""

import argparse
from dataclasses import replace

import numpy as np
from scipy.stats import norm

from survbench.backend.environment import use_compilation_cache
from survbench.config.experiment import ModelConfig
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.entry import resolve_entry
from survbench.models.registry import BUILT_IN_MODELS
from survbench.models.training import fit_pipeline
from survbench.records import Array
from survbench.stats.start_time import select_start_time

ROW_COUNT, TEST_ROW_COUNT = 5000, 1000
TIMES = np.array([0.5, 1.0, 1.5, 2.0])
SHAPES, LOG_SCALES = np.array([1.3, 0.9]), np.array([0.7, 0.9])
EFFECTS = np.array([[0.5, -0.2], [-0.3, 0.5], [0.0, 0.0]])
"""(covariates, causes): minus the log time ratio."""
LOG_NORMAL_MODELS = ("lognormal", "aft-tree")
_CHAIN = {"trees": 20, "chains": 1, "warmup": 250, "draws": 250, "keep": 50}
SETTINGS = {
    **dict.fromkeys(("cph-tree", "weibull-tree", "aft-tree"), _CHAIN),
    **{name: {"trees": 50} for name in ("rsf", "cforest")},
    **{name: {"members": 2} for name in ("deepsurv", "pc-hazard")},
    **{name: {"folds": 3} for name in ("cox-lasso", "cox-ridge", "coxboost", "boosting")},
    "ensemble": {"members": {"cox": {}, "weibull": {}, "rsf": {"trees": 20}}, "folds": 3},
}
"""Reduced from the defaults to save time."""


def compute_survival(x: Array, times: Array, is_log_normal: bool) -> Array:
    """Return the true cause-specific survival, (patients, causes, times)."""
    with np.errstate(divide="ignore"):
        error = SHAPES[:, None] * (np.log(times) + (x @ EFFECTS - LOG_SCALES)[..., None])
    return norm.sf(error) if is_log_normal else np.exp(-np.exp(error))


def draw_event_times(x: Array, is_log_normal: bool, rng: np.random.Generator) -> Array:
    """Return each cause's latent time, (patients, causes)."""
    shape = len(x), len(SHAPES)
    error = rng.normal(size=shape) if is_log_normal else np.log(rng.exponential(size=shape))
    return np.exp(LOG_SCALES - x @ EFFECTS + error / SHAPES)


def measure_competing_risks(entry: ModelConfig, seed: int) -> tuple[Array, Array, float]:
    """Return the incidence errors, those of 1 - exp(-H), and the error of the sum to 1."""
    rng, is_log_normal = np.random.default_rng(seed), entry.type in LOG_NORMAL_MODELS
    x, new_x = rng.normal(size=(ROW_COUNT, 3)), rng.normal(size=(TEST_ROW_COUNT, 3))
    times = np.column_stack([rng.uniform(0, 6, ROW_COUNT), draw_event_times(x, is_log_normal, rng)])
    outcome = Outcome(times.min(axis=1), times.argmin(axis=1), competing_causes=("death",))
    pipeline = fit_pipeline(resolve_entry(entry), Cohort.from_arrays(x, outcome), seed)
    prediction = pipeline.predict(new_x, TIMES)
    grid = np.arange(401) / 200
    survival = compute_survival(new_x, grid, is_log_normal)
    other_cause = (survival[:, ::-1, 1:] + survival[:, ::-1, :-1]) / 2
    incidence = np.cumsum(-np.diff(survival) * other_cause, axis=2).mean(axis=0)
    truth = incidence[:, np.searchsorted(grid, TIMES) - 1].T
    censored = 1 - compute_survival(new_x, TIMES, is_log_normal).mean(axis=0).T
    total = prediction.survival + prediction.incidence.sum(axis=2)
    return prediction.incidence.mean(axis=0) - truth, censored - truth, np.abs(total - 1).max()


def measure_late_entry(entry: ModelConfig, seed: int) -> tuple[Array, Array, float]:
    """Return the survival errors with entry times, those without them, and the start time."""
    rng, is_log_normal = np.random.default_rng(seed), entry.type in LOG_NORMAL_MODELS
    x, new_x = rng.normal(size=(3 * ROW_COUNT, 3)), rng.normal(size=(TEST_ROW_COUNT, 3))
    time, entry_time = draw_event_times(x, is_log_normal, rng)[:, 0], rng.uniform(0, 2, len(x))
    censoring = entry_time + rng.uniform(0, 4, len(x))
    outcome = Outcome(np.minimum(time, censoring), time < censoring, entry=entry_time)
    cohort = Cohort.from_arrays(x, outcome).take(np.flatnonzero(time > entry_time)[:ROW_COUNT])
    start_time = select_start_time(cohort.outcome)
    survival = compute_survival(new_x, np.append(start_time, TIMES), is_log_normal)[:, 0]
    truth = survival[:, 1:] / survival[:, :1]
    # A model without covariates estimates the curve of those who are event-free at the start.
    weights = survival[:, 0]
    errors = [
        np.average(
            fit_pipeline(resolve_entry(model), rows, seed, start_time=start_time)
            .predict(new_x, TIMES)
            .survival
            - truth,
            axis=0,
            weights=weights,
        )
        for model, rows in (
            (entry, cohort),
            (ModelConfig(type="cox"), replace(cohort, outcome=replace(cohort.outcome, entry=None))),
        )
    ]
    return errors[0], errors[1], start_time


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", choices=["competing-risks", "late-entry"])
    parser.add_argument("--cohorts", type=int, default=20)
    parser.add_argument(
        "--models", nargs="+", default=BUILT_IN_MODELS.keys() - {"score", "external"}
    )
    arguments = parser.parse_args()
    is_late_entry = arguments.study == "late-entry"
    measure = measure_late_entry if is_late_entry else measure_competing_risks
    extra = "Cox without entry | Start time" if is_late_entry else "1 - exp(-H) | Sum minus 1"
    print(f"| Model | Largest bias | Its standard error | {extra} |")
    for name in sorted(arguments.models):
        entry = ModelConfig(type=name, settings=SETTINGS.get(name, {}))
        if is_late_entry and not resolve_entry(entry).model.get_capabilities().delayed_entry:
            continue
        with use_compilation_cache():
            runs = [measure(entry, seed) for seed in range(arguments.cohorts)]
        errors, naive_errors, extras = (
            np.reshape(part, (len(runs), -1)) for part in zip(*runs, strict=True)
        )
        worst = errors[:, np.abs(errors.mean(axis=0)).argmax()]
        print(
            f"| `{name}` | {worst.mean():+.4f} | {worst.std(ddof=1) / len(runs) ** 0.5:.4f} "
            f"| {naive_errors.mean(axis=0).max():+.3f} | {extras.max():.2g} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
