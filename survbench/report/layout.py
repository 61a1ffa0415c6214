"""Content and order of a report, independent of the output format."""

from collections import Counter
from collections.abc import Sequence

from survbench.evaluation.stored import get_evaluation
from survbench.metrics.registry import PRIMARY_METRIC, get_metric_title
from survbench.report.formatting import format_count
from survbench.report.page import Page, Section
from survbench.report.sections.calibration import format_calibration_alerts
from survbench.report.sections.fits import build_fit_sections
from survbench.report.sections.genes import build_gene_sections
from survbench.report.sections.importance import build_importance_sections
from survbench.report.sections.sample_size import build_sample_size_sections
from survbench.report.sections.scores import build_score_sections, format_metric
from survbench.report.sections.treatment import build_treatment_sections
from survbench.report.sections.verdict import format_verdict
from survbench.report.warnings import collect_gene_notes, collect_warnings, format_partial_notice
from survbench.store.partial import count_missing_jobs
from survbench.store.results import Results


def build_pages(runs: Sequence[Results]) -> list[Page]:
    """Build one page per run, preceded by a comparison page if there are several runs."""
    run_pages = [
        build_page(results, name)
        for results, name in zip(runs, get_unique_names(runs), strict=True)
    ]
    return run_pages if len(runs) == 1 else [_build_comparison_page(runs, run_pages), *run_pages]


def get_unique_names(runs: Sequence[Results]) -> list[str]:
    """Return the experiment names, with a numeric suffix on duplicates."""
    name_counts: Counter[str] = Counter()
    names = []
    for name in (results.config.name for results in runs):
        name_counts[name] += 1
        names.append(name if name_counts[name] == 1 else f"{name} ({name_counts[name]})")
    return names


def build_page(results: Results, title: str) -> Page:
    evaluation = get_evaluation(results)
    unit, symbols = results.description.time_unit, results.description.symbols
    sections = (
        *build_score_sections(evaluation, unit),
        *build_gene_sections(results),
        *build_treatment_sections(evaluation, results.outcomes.arms, unit),
        *build_importance_sections(results, symbols),
        *build_sample_size_sections(results),
        *build_fit_sections(results, symbols),
    )
    partial_notices = tuple(format_partial_notice(results))
    shown_elsewhere = {*partial_notices, *collect_gene_notes(results)}
    warnings = tuple(
        text for text in collect_warnings(results, evaluation) if text not in shown_elsewhere
    )
    alerts = format_calibration_alerts(evaluation, unit)
    headline = (*partial_notices, format_verdict(evaluation), *alerts)
    return Page(title, _format_summary(results), headline, sections, warnings)


def _format_summary(results: Results) -> str:
    row_count, description = len(results.outcomes.time), results.description
    patient_count = description.patients
    size = (
        format_count(row_count, "patient")
        if patient_count == row_count
        else f"{row_count:,} rows of {patient_count:,} patients"
    )
    events = format_count(description.events, "event")
    if competing_count := sum(description.competing_events.values()):
        events += f" and {format_count(competing_count, 'competing event')}"
    return f"{size}, {events}; {description.splits}."


def _build_comparison_page(runs: Sequence[Results], run_pages: Sequence[Page]) -> Page:
    metrics_by_run = [
        {(value.model, value.metric): value for value in get_evaluation(results).metrics}
        for results in runs
    ]
    models = list(
        dict.fromkeys(model for run_metrics in metrics_by_run for model, _ in run_metrics)
    )
    names = [
        f"{page.title} (partial)" if count_missing_jobs(results) else page.title
        for results, page in zip(runs, run_pages, strict=True)
    ]
    sections = tuple(
        Section(
            "concordance" if metric == PRIMARY_METRIC else "metrics",
            f"{get_metric_title(metric)} (95% CI)",
            ("Model", *names),
            tuple(
                (
                    model,
                    *(
                        format_metric(value) if (value := run_metrics.get((model, metric))) else ""
                        for run_metrics in metrics_by_run
                    ),
                )
                for model in models
            ),
            max_terminal_rows=None if metric == PRIMARY_METRIC else 0,
        )
        for metric in dict.fromkeys(metric for _, metric in metrics_by_run[0])
    )
    headline = tuple(f"{page.title}: {' '.join(page.headline)}" for page in run_pages)
    return Page(format_count(len(runs), "data set"), "", headline, sections)
