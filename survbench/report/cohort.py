"""Plain-text description of a cohort, as printed by `survbench check`."""

from survbench.report.characteristics import (
    build_characteristic_rows,
    format_frequency,
    format_number,
    summarize_outcome,
    summarize_values,
)
from survbench.report.page import replace_control_characters
from survbench.store.description import CohortDescription

_MAX_LEVELS = 12


def format_cohort(description: CohortDescription) -> str:
    sections = {
        f"Cohort: {description.source}": _align_columns(summarize_cohort(description)),
        "Cumulative incidence (Aalen-Johansen)": _align_columns(build_incidence_rows(description)),
        "Predictors (numeric: median and quartiles)": _align_columns(
            build_predictor_rows(description)
        ),
        "Development and validation cohorts": _align_columns(
            build_characteristic_rows(description)
        ),
        "Rows dropped": [f"{count:,}: {reason}" for reason, count in description.dropped.items()]
        or ["none"],
        "Columns excluded": _align_columns(list(description.left_out.items())),
        "Possible outcome leakage": list(description.leaks) or ["none detected"],
    }
    blocks = (
        "\n  ".join(map(replace_control_characters, [title, *lines]))
        for title, lines in sections.items()
        if lines
    )
    return "\n\n".join(blocks) + "\n"


def summarize_cohort(description: CohortDescription) -> list[tuple[str, ...]]:
    """Return the cohort's summary statistics as (label, text) pairs."""
    unit, start_time, landmark = description.time_unit, description.start_time, description.landmark
    outcome_statistics = summarize_outcome(description, description)
    outcome_statistics["Median follow-up"] += " (reverse Kaplan-Meier)"
    cell_count = description.rows * (description.genes + description.clinical)
    statistics = {
        "Credit": description.credit,
        "Encoding": description.encoding,
        **outcome_statistics,
        "Censored statuses": len(description.censored_values) > 1
        and ", ".join(description.censored_values),
        "Rows": description.is_start_stop and "start-stop intervals",
        "Delayed entry": start_time is not None
        and f"estimates are conditional on no event by {f'{start_time:g} {unit}'.strip()}",
        "Landmark": landmark is not None
        and f"times are measured from {f'{landmark:g} {unit}'.strip()}",
        "Strata": description.strata and f"{description.strata:,}",
        "Case weights": description.total_weight
        and f"sum to {format_number(description.total_weight)}; counts are unweighted",
        "Predictors": (
            f"{description.genes:,} candidates for selection, "
            f"{description.clinical:,} always included"
        ),
        "Missing values": format_frequency(description.missing_cells, cell_count),
        "Merged rows": description.merged_rows and f"{description.merged_rows:,}",
        "Identical rows": description.identical_rows and f"{description.identical_rows:,}",
        "Gene symbols": description.symbols and f"{len(description.symbols):,} columns annotated",
        "Expression scale": ", ".join(
            f"{matrix.scale} ({matrix.name or 'patient table'})" for matrix in description.matrices
        ),
        "Splits": description.splits,
    }
    return [(label, str(text)) for label, text in statistics.items() if text]


def build_incidence_rows(description: CohortDescription) -> list[tuple[str, ...]]:
    """Return a header and one row per time; nothing without competing risks."""
    time_label = f"Time ({description.time_unit})" if description.time_unit else "Time"
    rows = [
        (format_number(estimate.time), *(f"{value:.1%}" for value in estimate.values))
        for estimate in description.incidence
    ]
    causes = (f"Competing: {cause}" for cause in description.competing_events)
    return [(time_label, "Event", *causes), *rows] if rows else []


def build_predictor_rows(description: CohortDescription) -> list[tuple[str, ...]]:
    """Return a header, one row per predictor, and one extra row per additional level."""
    rows: list[tuple[str, ...]] = [("Column", "Type", "Role", "Missing", "Values", "Range")]
    total = description.patients if description.is_start_stop else description.rows
    for column in description.columns:
        column_type = "category" if column.is_category else "number"
        role = "candidate" if column.role == "gene" else column.role
        missing = format_frequency(column.missing, total) if column.missing else "0"
        lines = [f"{level}: {text}" if level else text for level, text in summarize_values(column)]
        if len(lines) > _MAX_LEVELS:
            lines[_MAX_LEVELS - 1 :] = [f"and {len(lines) - _MAX_LEVELS + 1} more levels"]
        value_range = " to ".join(map(format_number, column.range or ()))
        rows.append((column.name, column_type, role, missing, lines[0], value_range))
        rows += [("", "", "", "", line, "") for line in lines[1:]]
    listed_count = sum(column.role != "stratum" for column in description.columns)
    if unlisted_count := description.genes + description.clinical - listed_count:
        rows.append((f"({unlisted_count:,} more)", "number", "candidate", "", "not listed", ""))
    return rows


def _align_columns(rows: list[tuple[str, ...]]) -> list[str]:
    widths = [max(map(len, cells)) for cells in zip(*rows, strict=True)]
    return ["  ".join(map(str.ljust, row, widths, strict=True)).rstrip() for row in rows]
