"""Methods text: the metrics, their intervals and comparisons."""

from collections.abc import Iterator

from survbench.data.outcome import Outcome
from survbench.evaluation.model_scores import BOOTSTRAP_RESAMPLE_COUNT, MAX_BOOTSTRAP_ROWS
from survbench.evaluation.stored import get_evaluation
from survbench.metrics.registry import C_INDEX, UNO_C, get_metric_title
from survbench.report.formatting import format_list, format_time, format_time_point
from survbench.store.evaluation import Evaluation
from survbench.store.results import Results


def describe_evaluation(results: Results) -> Iterator[str]:
    cohort, evaluation = results.description, get_evaluation(results)
    outcome, unit = results.outcomes.outcome, cohort.time_unit
    opening = f"Predictions were evaluated on held-out patients ({cohort.splits}) by"
    if outcome.is_start_stop:
        yield f"{opening} the concordance of the counting-process rows."
    else:
        c_title, uno_title = (
            get_metric_title(metric.name, evaluation.has_competing_risks)
            for metric in (C_INDEX, UNO_C)
        )
        yield (
            f"{opening} {c_title}, a likelihood-ratio R2, and, with inverse-probability-of-"
            f"censoring weights, {uno_title} and the integrated Brier score and mean "
            f"time-dependent AUC from {format_time(evaluation.times[0])} to "
            f"{f'{format_time(evaluation.times[-1])} {unit}'.strip()}."
        )
    yield from _describe_outcome_handling(outcome, evaluation, unit)
    yield from _describe_calibration(evaluation, unit)
    if columns := list(dict.fromkeys(value.column for value in evaluation.subgroups)):
        yield f"Performance was also estimated within the levels of {format_list(columns)}."
    intervals = "The 95% confidence intervals were derived from each metric's influence function"
    if len(results.splits) > 1:
        intervals += ", widened to account for the variability of the training sets"
    elif len(results.splits[0].test) <= MAX_BOOTSTRAP_ROWS:
        intervals += f", except that of C, from {BOOTSTRAP_RESAMPLE_COUNT:,} bootstrap resamples"
    yield f"{intervals}, with the patient as the sampling unit."
    if evaluation.comparisons:
        yield (
            f"Each model was compared with {evaluation.reference} by paired differences on the "
            "same patients, with Holm's adjustment for the number of models."
        )


def _describe_outcome_handling(
    outcome: Outcome, evaluation: Evaluation, unit: str
) -> Iterator[str]:
    if evaluation.has_competing_risks:
        yield "Patients with a competing event counted as non-cases, and R2 was cause-specific."
    elif outcome.competing_causes:
        yield "The concordance was cause-specific, with competing events censored."
    if outcome.entry is not None and not outcome.is_start_stop:
        yield (
            "Scores were conditional on being event-free at "
            f"{format_time_point(evaluation.start_time, unit)}, and were weighted for delayed "
            "entry, which was assumed to be independent of the predictors and the event time."
        )
    if outcome.stratum is not None:
        yield "Concordance and R2 compared patients within strata."
    if outcome.weight is not None:
        yield "All metrics used the case weights as sampling weights."


def _describe_calibration(evaluation: Evaluation, unit: str) -> Iterator[str]:
    horizons = dict.fromkeys(point.time for point in evaluation.calibration)
    if not horizons:
        return
    estimator, regression = (
        ("Aalen-Johansen", "least-squares regression of pseudo-values")
        if evaluation.has_competing_risks
        else ("Kaplan-Meier", "Cox regression")
    )
    time_points = format_list([format_time_point(time, unit) for time in horizons])
    yield (
        f"Calibration was assessed at {time_points} "
        f"by the ratio of the {estimator} risk to the mean predicted risk, by a pseudo-value "
        f"intercept, and by {regression} on the complementary log-log of the prediction: linear "
        "for the slope, and a three-knot restricted cubic spline for the calibration curve, ICI, "
        "E50 and E90."
    )
    yield (
        f"The index of prediction accuracy compared the Brier score with that of the {estimator} "
        "estimate, and decision curves compared net benefit with treating all or no patients."
    )
