"""The report of one experiment: tables, figures and differences from the paper."""

import csv
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from survbench.report.figures import build_charts
from survbench.report.figures.chart import Chart
from survbench.report.formats.markdown import format_markdown_table
from survbench.report.page import Section
from survbench.store.results import Results


class ExperimentReport(NamedTuple):
    tables: Sequence[Section]
    figures: Sequence[Chart]
    differences: Sequence[str]
    """Differences in data or method, in Markdown like a table's lead and notes."""


def select_charts(
    results: Results, kind: str, model: str | None, name: str, title: str
) -> list[Chart]:
    """Return the run's charts matching `kind` and `model`, with `name` and `title` replaced."""
    matching_charts = (
        chart for chart in build_charts(results) if (chart.name, chart.model) == (kind, model)
    )
    return [chart._replace(name=name, title=title) for chart in matching_charts]


def write_report(experiment_report: ExperimentReport, name: str, output_directory: Path) -> str:
    """Write each table as CSV and each figure as PNG and PDF. Return the report's Markdown."""
    for kind in ("tables", "figures"):
        (output_directory / kind).mkdir(parents=True, exist_ok=True)
    for table in experiment_report.tables:
        path = output_directory / "tables" / f"{name}-{table.name}.csv"
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows([table.header, *table.rows])
    for chart in experiment_report.figures:
        for file_format in ("png", "pdf"):
            path = output_directory / "figures" / f"{name}-{chart.name}.{file_format}"
            path.write_bytes(chart.render_image(file_format))
    return "\n\n".join(filter(None, _iter_markdown_blocks(experiment_report, name)))


def _iter_markdown_blocks(experiment_report: ExperimentReport, name: str) -> Iterator[str]:
    for table in experiment_report.tables:
        yield f"**{table.title}.** {' '.join(table.lead)}".strip()
        yield format_markdown_table(table) if table.rows else ""
        yield " ".join(table.notes)
    yield "Differences from the paper:"
    yield "\n".join(f"- {line}" for line in experiment_report.differences)
    if experiment_report.figures:
        yield "Figures:"
        yield "\n".join(
            f"- `{name}-{chart.name}`: {chart.title}" for chart in experiment_report.figures
        )
