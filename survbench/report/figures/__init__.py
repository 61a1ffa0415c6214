"""All figures of a run, drawn from its results file alone."""

import re
from pathlib import Path

from survbench.config.experiment import list_input_files
from survbench.errors import InputError
from survbench.evaluation.stored import ensure_evaluation, get_evaluation
from survbench.report.figures.calibration import build_calibration_charts
from survbench.report.figures.chart import FIGURE_OUTPUT, Chart
from survbench.report.figures.effects import build_effect_charts
from survbench.report.figures.fitting import build_fitting_charts
from survbench.report.figures.genes import build_gene_charts
from survbench.report.figures.importance import build_importance_charts
from survbench.report.figures.scores import build_score_charts
from survbench.report.figures.survival import build_survival_charts
from survbench.store.overwrite import OverwritePolicy
from survbench.store.results import Results

FORMATS = ("png", "svg", "pdf")


def build_charts(results: Results) -> list[Chart]:
    """Return the charts for which `results` has data. Drawing is deferred."""
    evaluation = get_evaluation(results)
    unit, symbols = results.description.time_unit, results.description.symbols
    return [
        *build_score_charts(evaluation, unit),
        *build_calibration_charts(evaluation, unit),
        *build_survival_charts(results, evaluation, unit),
        *build_gene_charts(results),
        *build_importance_charts(results, symbols),
        *build_effect_charts(results, symbols, unit),
        *build_fitting_charts(results),
    ]


def save_figures(
    results: Results, output_directory: Path, suffix: str = "png", force: bool = False
) -> list[Path]:
    """Write `NAME.suffix` or `NAME-MODEL.suffix` for each figure, and return the paths."""
    format = suffix.lower().removeprefix(".")
    if format not in FORMATS:
        raise InputError(
            f"Unsupported figure format `{suffix}`. Choose one of: {', '.join(FORMATS)}."
        )
    charts: dict[Path, Chart] = {}
    for chart in build_charts(ensure_evaluation(results)):
        # A model's label may contain `/` or `..`, and some file systems are case-insensitive.
        stem = re.sub(r"\W+", "-", f"{chart.name} {chart.model or ''}".lower())[:60].strip("-")
        path, duplicate_count = output_directory / f"{stem}.{format}", 1
        while path in charts:
            duplicate_count += 1
            path = output_directory / f"{stem}-{duplicate_count}.{format}"
        charts[path] = chart
    policy = OverwritePolicy(list_input_files(results.config), force)
    for path in charts:  # Write no figure unless all can be written.
        policy.check_path(path, FIGURE_OUTPUT)
    for path, chart in charts.items():
        policy.write_file(path, chart.render_image(format), FIGURE_OUTPUT)
    return list(charts)
