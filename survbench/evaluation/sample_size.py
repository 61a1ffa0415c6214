"""The minimum size of a development cohort (Riley et al. 2019, Stat Med 38:1276)."""

import math
from collections.abc import Iterator
from typing import Literal

from survbench.evaluation.stored import get_evaluation
from survbench.records import Record
from survbench.stats.intervals import Z_95
from survbench.store.results import Results

TARGET_SHRINKAGE = 0.9
MAX_OPTIMISM = 0.05
"""The allowed difference between the apparent and the adjusted Nagelkerke R2."""
RISK_MARGIN = 0.05
"""The allowed margin of error of the overall risk at the horizon."""
DEFAULT_NAGELKERKE_R2 = 0.15
"""The value that Riley et al. suggest when no earlier model is available."""

type Criterion = Literal["shrinkage", "optimism", "overall_risk"]


class SampleSize(Record):
    model: str
    criterion: Criterion
    r2_source: Literal["default", "held_out"]
    r2: float
    """The anticipated Cox-Snell R2."""
    parameters: int
    """Candidate predictor parameters, counted before any screening."""
    required: int
    available: int
    """The number of rows that the final fit was trained on."""


def compute_max_r2(event_fraction: float) -> float:
    """Return the largest Cox-Snell R2, from the null likelihood of an exponential model."""
    return -math.expm1(2 * event_fraction * (math.log(event_fraction) - 1))


def compute_required_sizes(
    parameter_count: int, r2: float, rate: float, mean_follow_up: float, horizon: float
) -> dict[Criterion, int]:
    """Return the patients that each criterion needs. `rate` is events per unit of follow-up."""

    def compute_size(shrinkage: float) -> int:
        return math.ceil(parameter_count / ((shrinkage - 1) * math.log1p(-r2 / shrinkage)))

    hazard_margin = math.log1p(RISK_MARGIN * math.exp(min(rate * horizon, 50)))
    return {
        "shrinkage": compute_size(TARGET_SHRINKAGE),
        "optimism": compute_size(r2 / (r2 + MAX_OPTIMISM * compute_max_r2(rate * mean_follow_up))),
        "overall_risk": math.ceil(rate * (Z_95 * horizon / hazard_margin) ** 2 / mean_follow_up),
    }


def check_sample_size(results: Results) -> Iterator[SampleSize]:
    """Apply the criteria to each model that predicts a risk from covariates.

    Competing events count as censored. The horizon is the last one that was scored.
    """
    evaluation, outcome = get_evaluation(results), results.outcomes.outcome
    if results.description.partitions:
        outcome = outcome.take(results.splits[0].train)
    follow_up = outcome.time if outcome.entry is None else outcome.time - outcome.entry
    horizons = [time - results.start_time for time in evaluation.horizon_times]
    if not (horizons and follow_up.any() and outcome.event.any()):
        return
    rate, max_r2 = outcome.event.sum() / follow_up.sum(), compute_max_r2(outcome.event.mean())
    held_out = {value.model: value.estimate for value in evaluation.metrics if value.metric == "r2"}
    for fit in results.final_fits:
        if not (fit.parameter_count and fit.effects and fit.effects.nomogram):
            continue
        r2_values = {"default": DEFAULT_NAGELKERKE_R2 * max_r2, "held_out": held_out.get(fit.model)}
        for source, r2 in r2_values.items():
            if r2 and 1e-6 < r2 < TARGET_SHRINKAGE * max_r2:
                sizes = compute_required_sizes(
                    fit.parameter_count, r2, rate, follow_up.mean(), max(horizons)
                )
                for criterion, size in sizes.items():
                    yield SampleSize(
                        model=fit.model,
                        criterion=criterion,
                        r2_source=source,
                        r2=r2,
                        parameters=fit.parameter_count,
                        required=size,
                        available=len(outcome),
                    )
