"""The sample-size check of each model."""

from collections.abc import Iterator
from itertools import groupby

from survbench.evaluation import sample_size
from survbench.report.page import Section
from survbench.store.results import Results

_R2_SOURCES = {"default": "assumed", "held_out": "held-out"}


def build_sample_size_sections(results: Results) -> Iterator[Section]:
    rows = []
    checks = sample_size.check_sample_size(results)
    for (model, source), group in groupby(checks, lambda check: (check.model, check.r2_source)):
        first, *_ = criteria = list(group)
        is_met = first.available >= max(check.required for check in criteria)
        rows.append(
            (
                model,
                f"{first.parameters:,}",
                f"{first.r2:.3f} ({_R2_SOURCES[source]})",
                *(f"{check.required:,}" for check in criteria),
                f"{first.available:,}",
                "yes" if is_met else "no",
            )
        )
    if rows:
        criteria_titles = "Shrinkage", "Optimism", "Overall risk"
        yield Section(
            "sample-size",
            "Patients needed to develop the model (Riley et al.)",
            ("Model", "Parameters", "Cox-Snell R2", *criteria_titles, "Available", "Met"),
            tuple(rows),
            lead=(
                f"The criteria are an expected shrinkage of {sample_size.TARGET_SHRINKAGE} or "
                f"more, an optimism of Nagelkerke's R2 of at most {sample_size.MAX_OPTIMISM}, and "
                f"an overall risk within {sample_size.RISK_MARGIN} at the last horizon.",
            ),
            notes=(
                f"The assumed R2 is {sample_size.DEFAULT_NAGELKERKE_R2:.0%} of its maximum. "
                "Parameters are counted before screening. The criteria are derived for "
                "regression, so they are a lower bound for trees and networks.",
            ),
            max_terminal_rows=0,
        )
