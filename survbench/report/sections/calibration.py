"""Sections on calibration, net benefit and subgroups, and the miscalibration alert."""

from collections.abc import Iterator
from itertools import groupby

from survbench.metrics.registry import OBSERVED_EXPECTED, get_metric_title
from survbench.report.formatting import format_estimate, format_time_point
from survbench.report.page import Section
from survbench.store.evaluation import Evaluation, MetricValue, SubgroupValue

MAX_THRESHOLD_COLUMNS = 5


def format_calibration_alerts(evaluation: Evaluation, unit: str = "") -> tuple[str, ...]:
    """Return one sentence if the model with the highest C is miscalibrated, or else none."""
    if not evaluation.miscalibration:
        return ()
    model, time = evaluation.miscalibration[0].model, evaluation.miscalibration[0].time or 0.0
    findings = (_describe_error(value) for value in evaluation.miscalibration if value.time == time)
    has_others = any(value.model != model for value in evaluation.metrics)
    subject = f"{model}, which has the highest C," if has_others else model
    return (
        f"{subject} is miscalibrated at {format_time_point(time, unit)}: {'; '.join(findings)}.",
    )


def _describe_error(value: MetricValue) -> str:
    is_below_one = (value.estimate or 0.0) < 1
    if value.metric == OBSERVED_EXPECTED.name:
        finding = f"it {'over' if is_below_one else 'under'}estimates risk (observed / expected"
    else:
        finding = f"its risks are too {'extreme' if is_below_one else 'moderate'} (slope"
    return f"{finding} {value.estimate:z.2f}, 95% CI {value.low:z.2f} to {value.high:z.2f})"


def build_net_benefit_sections(evaluation: Evaluation, unit: str) -> Iterator[Section]:
    """Yield one table per horizon. Thresholds that the user chose are shown in the terminal."""
    for time in dict.fromkeys(point.time for point in evaluation.net_benefit):
        points = [point for point in evaluation.net_benefit if point.time == time]
        thresholds = sorted({point.threshold for point in points})
        is_default_grid = evaluation.net_benefit == evaluation.decision_curves
        if is_default_grid:
            thresholds = thresholds[1::3][:MAX_THRESHOLD_COLUMNS]
        cells = {
            (point.model, point.threshold): format_estimate(point.estimate, point.low, point.high)
            for point in points
        }
        yield Section(
            "net-benefit",
            f"Net benefit at {format_time_point(time, unit)}, by risk threshold",
            ("Model", *(f"{100 * threshold:g}%" for threshold in thresholds)),
            tuple(
                (model, *(cells[model, threshold] for threshold in thresholds))
                for model in dict.fromkeys(point.model for point in points)
            ),
            notes=(
                "True positives per patient, net of false positives weighted by the odds of the "
                "threshold. A model is useful where it exceeds both treat-all and treat-none.",
            ),
            max_terminal_rows=0 if is_default_grid else None,
        )


def build_subgroup_sections(evaluation: Evaluation, unit: str) -> Iterator[Section]:
    """Yield one table per subgroup column and horizon, each with the subgroups' C."""
    for column in dict.fromkeys(value.column for value in evaluation.subgroups):
        values = [value for value in evaluation.subgroups if value.column == column]
        for time in dict.fromkeys(value.time for value in values if value.time) or [None]:
            shown = [value for value in values if value.time in (None, time)]
            horizon = f", at {format_time_point(time, unit)}" if time else ""
            title = f"Performance by {column}{horizon}"
            yield _build_subgroup_section(title, shown, evaluation.has_competing_risks)


def _build_subgroup_section(
    title: str, values: list[SubgroupValue], has_competing_risks: bool
) -> Section:
    models = list(dict.fromkeys(value.model for value in values))
    levels = list(dict.fromkeys(value.level for value in values))
    values = sorted(
        values, key=lambda value: (models.index(value.model), levels.index(value.level))
    )
    metric_titles = dict.fromkeys(
        get_metric_title(value.metric, has_competing_risks, at_horizon=value.time is not None)
        for value in values
    )
    rows = groupby(values, lambda value: (value.model, value.level, value.patients, value.events))
    reasons = dict.fromkeys(f"Undefined: {value.reason}." for value in values if value.reason)
    return Section(
        "subgroups",
        title,
        ("Model", "Subgroup", "Patients", "Events", *metric_titles),
        tuple(
            (
                *(model, level, f"{patient_count:,}", f"{event_count:,}"),
                *(format_estimate(value.estimate, value.low, value.high) for value in row_values),
            )
            for (model, level, patient_count, event_count), row_values in rows
        ),
        notes=(
            "C uses all follow-up. Within a subgroup it is usually lower than overall, because "
            "the patients are more alike.",
            *reasons,
        ),
        text_columns=(0, 1),
        max_terminal_rows=0,
    )
