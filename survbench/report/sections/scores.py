"""Sections on predictive performance and on comparisons with the reference model."""

from collections.abc import Callable, Iterator, Sequence

from survbench.metrics.registry import (
    AUC,
    BRIER,
    CALIBRATION_SLOPE,
    METRICS,
    OBSERVED_EXPECTED,
    PRIMARY_METRIC,
    get_metric_title,
)
from survbench.report.formatting import (
    UNDEFINED,
    format_decimal,
    format_difference,
    format_estimate,
    format_list,
    format_p_value,
    format_time,
    format_time_point,
)
from survbench.report.page import Section
from survbench.report.sections.calibration import (
    build_net_benefit_sections,
    build_subgroup_sections,
)
from survbench.report.sections.verdict import SIGNIFICANCE_LEVEL
from survbench.store.evaluation import Comparison, Evaluation, MetricValue

MAIN_HORIZON_METRICS = {
    metric.name for metric in (BRIER, AUC, CALIBRATION_SLOPE, OBSERVED_EXPECTED)
}


def build_score_sections(evaluation: Evaluation, unit: str = "") -> Iterator[Section]:
    """Yield the performance sections. `unit` is the time unit, or empty if it is unknown."""
    yield _build_concordance_section(evaluation, unit)
    start, end = format_time(evaluation.times[0]), format_time(evaluation.times[-1])
    yield _build_metric_section(
        "metrics",
        f"Other metrics, up to {format_time_point(evaluation.times[-1], unit)}",
        [value for value in evaluation.metrics if value.metric != PRIMARY_METRIC],
        evaluation,
        "The integrated Brier score (lower is better) and time-dependent AUC are averaged from "
        f"{start} to {end}. R2 uses all follow-up.",
    )
    for time in evaluation.horizon_times:
        values = [value for value in evaluation.horizons if value.time == time]
        yield _build_metric_section(
            "horizons",
            f"At {format_time_point(time, unit)}",
            [value for value in values if value.metric in MAIN_HORIZON_METRICS],
            evaluation,
            "Ideally the slope and the ratio are 1. Below 1, predicted risks are too extreme "
            "(slope) or too high (ratio).",
        )
        yield _build_metric_section(
            "calibration-metrics",
            f"Calibration and accuracy at {format_time_point(time, unit)}",
            [value for value in values if value.metric not in MAIN_HORIZON_METRICS],
            evaluation,
            "The ideal intercept is 0. IPA is the fraction by which the Brier score is below that "
            "of a model without predictors. ICI, E50 and E90 are the mean, median and 90th "
            "percentile of the distance between predicted risk and the calibration curve.",
        )._replace(max_terminal_rows=0)
    yield from build_net_benefit_sections(evaluation, unit)
    yield from build_subgroup_sections(evaluation, unit)
    if evaluation.comparisons:
        yield _build_comparison_section(evaluation)
    if any(value.splits > 1 for value in evaluation.metrics):
        yield _build_split_section(evaluation)
    if evaluation.ceiling:
        yield _build_truth_section(evaluation, evaluation.ceiling)


def format_metric(value: MetricValue) -> str:
    return format_estimate(value.estimate, value.low, value.high)


def _format_difference_cells(comparison: Comparison) -> tuple[str, str]:
    difference = format_difference(comparison.difference, comparison.low, comparison.high)
    return difference, format_p_value(comparison.p_adjusted)


def _build_concordance_section(evaluation: Evaluation, unit: str) -> Section:
    values = [value for value in evaluation.metrics if value.metric == PRIMARY_METRIC]
    values.sort(key=lambda value: -(value.estimate or 0))
    difference_cells = {
        comparison.model: _format_difference_cells(comparison)
        for comparison in evaluation.comparisons
        if comparison.metric == PRIMARY_METRIC
    }
    reference_cells = ("reference" if difference_cells else "", "")
    split_count = len(values[0].by_split)
    has_missing_splits = any(value.splits < split_count for value in values)
    note = (
        "Means over splits. Intervals account for sampling of both test and training patients."
        if split_count > 1
        else "Intervals account for sampling of test patients, conditional on the fitted models."
    )
    if evaluation.start_time:
        start = format_time_point(evaluation.start_time, unit)
        note += f" All scores are conditional on being event-free at {start}."
    return Section(
        "concordance",
        "Discrimination on held-out patients",
        (
            "Model",
            f"{_get_title(evaluation, PRIMARY_METRIC)} (95% CI)",
            f"Versus {evaluation.reference} (95% CI)",
            "Holm-adjusted p",
            "Splits",
        ),
        tuple(
            (
                value.model,
                format_metric(value),
                *difference_cells.get(value.model, reference_cells),
                f"{value.splits} of {split_count}" if has_missing_splits else "",
            )
            for value in values
        ),
        notes=(note, *_explain_holm_discrepancy(evaluation)),
    ).without_empty_columns()


def _explain_holm_discrepancy(evaluation: Evaluation) -> Iterator[str]:
    models = [
        comparison.model
        for comparison in evaluation.comparisons
        if comparison.metric == PRIMARY_METRIC
        and (comparison.low or 0) * (comparison.high or 0) > 0
        and (comparison.p_adjusted or 0) >= SIGNIFICANCE_LEVEL
    ]
    if models:
        yield (
            f"For {format_list(models)} the interval excludes 0, but it is not adjusted for "
            "multiple comparisons; rely on the Holm-adjusted p."
        )


def _get_title(evaluation: Evaluation, metric: str, time: float | None = None) -> str:
    return get_metric_title(metric, evaluation.has_competing_risks, at_horizon=time is not None)


def _build_metric_section(
    name: str,
    title: str,
    values: Sequence[MetricValue],
    evaluation: Evaluation,
    note: str,
    format_cell: Callable[[MetricValue], str] = format_metric,
) -> Section:
    """Build a section with one row per model and one column per metric."""
    cells = {(v.model, _get_title(evaluation, v.metric, v.time)): format_cell(v) for v in values}
    models, metrics = (list(dict.fromkeys(keys)) for keys in zip(*cells, strict=True))
    reasons = dict.fromkeys(
        f"Undefined: {value.reason}." for value in values if value.estimate is None
    )
    if all(value.estimate is None for value in values):
        return Section(name, title, lead=tuple(reasons))
    return Section(
        name,
        title,
        ("Model", *metrics),
        tuple((model, *(cells[model, metric] for metric in metrics)) for model in models),
        notes=(" ".join([note, *reasons]),),
    )


def _build_split_section(evaluation: Evaluation) -> Section:
    defined_metrics = {value.metric for value in evaluation.metrics if value.splits}
    return _build_metric_section(
        "splits",
        "Median (quartiles) over splits",
        [value for value in evaluation.metrics if value.metric in defined_metrics],
        evaluation,
        "Splits overlap, so the quartiles are not a confidence interval.",
        lambda value: format_estimate(value.median, value.lower_quartile, value.upper_quartile),
    )._replace(max_terminal_rows=0)


def _build_comparison_section(evaluation: Evaluation) -> Section:
    metric_order = list(METRICS)
    return Section(
        "comparisons",
        f"Paired differences from {evaluation.reference}",
        ("Metric", "Model", "Difference (95% CI)", "Holm-adjusted p", "Splits"),
        tuple(
            (
                _get_title(evaluation, pair.metric),
                pair.model,
                *_format_difference_cells(pair),
                str(pair.splits),
            )
            for pair in sorted(
                evaluation.comparisons, key=lambda pair: metric_order.index(pair.metric)
            )
        ),
        notes=(
            "Computed on the splits that both models completed. Within each metric, p-values are "
            "adjusted for the number of models; the intervals are not.",
        ),
        text_columns=(0, 1),
        max_terminal_rows=0,
    )


def _build_truth_section(evaluation: Evaluation, ceiling: MetricValue) -> Section:
    return Section(
        "truth",
        "Agreement with the simulated true risk",
        ("Model", "Correlation", "Centred MSE"),
        tuple(
            (
                error.model,
                format_decimal(error.correlation) or UNDEFINED,
                format_decimal(error.centred_mse, ".4f"),
            )
            for error in evaluation.truth
        ),
        lead=(f"Harrell's C of the true risk, the upper bound, is {format_metric(ceiling)}.",),
    ).without_empty_columns()
