"""The cohort description of `survbench check`, as sections of the HTML and Markdown reports."""

from collections.abc import Iterator

from survbench.report.characteristics import build_characteristic_rows
from survbench.report.cohort import build_incidence_rows, build_predictor_rows, summarize_cohort
from survbench.report.page import Section
from survbench.store.description import CohortDescription


def build_cohort_sections(description: CohortDescription) -> Iterator[Section]:
    leaks = " ".join(description.leaks) or "none detected"
    statistics = (
        ("Source", description.source),
        *summarize_cohort(description),
        ("Possible outcome leakage", leaks),
    )
    yield _build_text_section("Patients and follow-up", ("", ""), statistics)
    if incidence := build_incidence_rows(description):
        title = "Cumulative incidence (Aalen-Johansen)"
        yield Section("cohort", title, incidence[0], tuple(incidence[1:]))
    notes = ["Numeric predictors are summarised as median (quartiles)."]
    notes += ["Values are those of each patient's first interval."] * description.is_start_stop
    if table := build_characteristic_rows(description):
        legend = "SMD is the absolute standardised mean difference between the two cohorts."
        title = "Table 1: development and validation cohorts"
        yield Section("cohort", title, table[0], tuple(table[1:]), notes=(*notes, legend))
    header, *rows = build_predictor_rows(description)
    yield _build_text_section("Predictors", header, tuple(rows))._replace(notes=tuple(notes))
    if description.dropped:
        dropped = tuple((reason, f"{count:,}") for reason, count in description.dropped.items())
        yield Section("cohort", "Rows dropped", ("Reason", "Rows"), dropped)
    if description.left_out:
        yield _build_text_section(
            "Columns excluded", ("Column", "Reason"), tuple(description.left_out.items())
        )


def _build_text_section(
    title: str, header: tuple[str, ...], rows: tuple[tuple[str, ...], ...]
) -> Section:
    return Section("cohort", title, header, rows, text_columns=tuple(range(len(header))))
