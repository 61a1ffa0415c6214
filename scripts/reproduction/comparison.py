"""Comparison of published values with our estimates."""

from collections.abc import Mapping

from survbench.evaluation.stored import get_evaluation
from survbench.metrics.registry import METRICS
from survbench.report.formatting import format_decimal
from survbench.report.page import Section
from survbench.report.sections.scores import format_metric
from survbench.store.evaluation import MetricValue
from survbench.store.results import Results

PublishedValue = float | tuple[float, float] | None
"""A value, or the range that the paper gives for a group of models."""


def get_metric_values(results: Results, metric: str) -> dict[str, MetricValue]:
    return {
        value.model: value for value in get_evaluation(results).metrics if value.metric == metric
    }


def strip_tuned_suffix(model: str) -> str:
    """Map a model label to the paper's, which has one DeepSurv for our default and tuned ones."""
    return model.removesuffix("-tuned")


def format_published_value(published: PublishedValue) -> str:
    return (
        "-".join(map(format_decimal, published))
        if isinstance(published, tuple)
        else format_decimal(published)
    )


def compare_with_published(published: PublishedValue, metric_value: MetricValue) -> str:
    """Return `agrees` if `published` overlaps our 95% interval, else `better` or `miss` (worse)."""
    if published is None:
        return ""
    if metric_value.low is None or metric_value.high is None:
        return "miss"
    published_low, published_high = (
        published if isinstance(published, tuple) else (published, published)
    )
    if metric_value.low <= published_high and published_low <= metric_value.high:
        return "agrees"
    return (
        "better"
        if (metric_value.low > published_high) == METRICS[metric_value.metric].higher_is_better
        else "miss"
    )


def build_concordance_table(
    runs: Mapping[str, Results], published: Mapping[tuple[str, str], float]
) -> Section:
    """Tabulate Harrell's C by run and model. `published` is keyed by (run title, model)."""
    rows = []
    for title, results in runs.items():
        values = get_metric_values(results, "c_index")
        if true_risk_c_index := get_evaluation(results).ceiling:
            values["true risk"] = true_risk_c_index
        for model, value in values.items():
            published_value = published.get((title, strip_tuned_suffix(model)))
            cells = (
                format_published_value(published_value),
                format_metric(value),
                compare_with_published(published_value, value),
            )
            rows.append((title, model, *cells))
    header = ("Data", "Model", "Published", "Ours (95%)", "Verdict")
    return Section(
        "c-index", "Harrell's C on the test set", header, tuple(rows), text_columns=(0, 1, 4)
    ).without_empty_columns()
