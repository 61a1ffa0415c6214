"""Table 1: the patients' characteristics, overall and by development and validation cohort."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from survbench.store.description import CohortDescription, CohortSummary, ColumnSummary

CHARACTERISTIC_COLUMNS = (
    *("cohort", "variable", "level", "count", "missing", "median", "lower_quartile"),
    *("upper_quartile", "minimum", "maximum", "mean", "std", "standardized_difference"),
)


def summarize_outcome(summary: CohortSummary, description: CohortDescription) -> dict[str, str]:
    """Return the formatted counts and times of `summary`, by label."""

    def format_duration(time: float | None) -> str:
        if time is None:
            return "not reached"
        return f"{format_number(time)} {description.time_unit}".strip()

    def format_events(count: int) -> str:
        return f"{count:,}" if description.is_start_stop else format_frequency(count, summary.rows)

    row_text = f", in {summary.rows:,} rows" if summary.rows != summary.patients else ""
    median_label = "Median event-free survival" if summary.competing_events else "Median survival"
    return {
        "Patients": f"{summary.patients:,}{row_text}",
        "Events": format_events(summary.events),
        **{f"Competing: {k}": format_events(n) for k, n in summary.competing_events.items()},
        "Median follow-up": format_duration(summary.median_follow_up),
        median_label: format_duration(summary.median_survival),
        "Maximum follow-up": format_duration(summary.longest_time),
    }


def summarize_values(column: ColumnSummary) -> list[tuple[str, str]]:
    """Return (level, frequency) pairs, or one pair of "" and the median with its quartiles."""
    if column.quartiles:
        lower_quartile, median, upper_quartile = map(format_number, column.quartiles)
        return [("", f"{median} ({lower_quartile} to {upper_quartile})")]
    total = sum(column.counts.values())
    return [(k, format_frequency(n, total)) for k, n in column.counts.items()] or [("", "")]


def build_characteristic_rows(description: CohortDescription) -> list[tuple[str, ...]]:
    """Return the header and rows of Table 1 by cohort; nothing without one fixed split."""
    if not (partitions := description.partitions):
        return []
    summaries = list(partitions.values())
    rows = [("Characteristic", *(name.capitalize() for name in partitions), "SMD")]
    statistics = [summarize_outcome(summary, description) for summary in summaries]
    rows += [(label, *(values[label] for values in statistics), "") for label in statistics[0]]
    for columns in zip(*(summary.columns for summary in summaries), strict=True):
        difference = compute_standardized_difference(*columns)
        difference_text = "" if difference is None else f"{difference:.2f}"
        for cells in zip(*map(summarize_values, columns), strict=True):
            label = f"{columns[0].name}: {cells[0][0]}" if cells[0][0] else columns[0].name
            rows.append((label, *(text for _, text in cells), difference_text))
            difference_text = ""
        if any(column.missing for column in columns):
            rows.append((f"{columns[0].name}: missing", *(f"{c.missing:,}" for c in columns), ""))
    return rows


def iter_characteristic_records(description: CohortDescription) -> Iterator[dict[str, Any]]:
    """Yield the rows of the tidy table, whose columns are `CHARACTERISTIC_COLUMNS`."""
    differences = {
        columns[0].name: compute_standardized_difference(*columns)
        for columns in zip(*(part.columns for part in description.partitions.values()), strict=True)
    }
    for name, summary in {"all": description, **description.partitions}.items():
        for column in summary.columns:
            row: dict[str, Any] = dict.fromkeys(CHARACTERISTIC_COLUMNS)
            row |= {"cohort": name, "variable": column.name, "missing": column.missing}
            row |= {"mean": column.mean, "std": column.std}
            row |= zip(
                ("lower_quartile", "median", "upper_quartile"), column.quartiles or (), strict=False
            )
            row |= zip(("minimum", "maximum"), column.range or (), strict=False)
            if name == "validation":
                row["standardized_difference"] = differences[column.name]
            yield from [row | {"level": k, "count": n} for k, n in column.counts.items()] or [row]


def compute_standardized_difference(first: ColumnSummary, second: ColumnSummary) -> float | None:
    """Return the absolute standardized mean difference, or None if it is undefined or infinite.

    For a category it is the Mahalanobis distance between the proportions of its levels.
    """
    means, covariances = [], []
    for column in (first, second):
        if total := sum(column.counts.values()):
            means.append(np.array(list(column.counts.values())) / total)
            covariances.append(np.diag(means[-1]) - np.outer(means[-1], means[-1]))
        elif column.mean is not None and column.std is not None:
            means.append(np.array([column.mean]))
            covariances.append(np.array([[column.std**2]]))
        else:
            return None
    difference, covariance = means[0] - means[1], (covariances[0] + covariances[1]) / 2
    solution = np.linalg.pinv(covariance, rtol=1e-10) @ difference
    if not np.allclose(covariance @ solution, difference):  # no level or value in common
        return None
    return float(np.sqrt(max(difference @ solution, 0)))


def format_frequency(count: int, total: int) -> str:
    fraction = count / max(total, 1)
    return f"{count:,} ({'<0.1%' if 0 < fraction < 0.001 else format(fraction, '.1%')})"


def format_number(value: float) -> str:
    """Format `value`; four-digit values get no thousands separator, as they may be years."""
    return f"{value:,.0f}" if abs(value) >= 9999.5 else f"{value:.4g}"
