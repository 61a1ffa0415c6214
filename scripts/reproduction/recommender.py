"""DeepSurv's treatment recommendations: trained on Rotterdam, evaluated on the GBSG trial."""

from collections.abc import Iterator, Sequence

import numpy as np

from scripts.reproduction.comparison import build_concordance_table, get_metric_values
from scripts.reproduction.experiment_report import ExperimentReport, select_charts
from scripts.reproduction.published_comparison import compute_published_comparison
from scripts.reproduction.simulations import HYPERPARAMETER_NOTE
from scripts.reproduction.workspace import Workspace
from survbench.evaluation.stored import get_evaluation
from survbench.report.formatting import format_decimal, format_p_value
from survbench.report.page import Section
from survbench.report.sections.treatment import build_treatment_sections
from survbench.store.results import Results

SEED_COUNT = 10
PUBLISHED_C_INDEX = {"cox": 0.655, "rsf": 0.655, "deepsurv": 0.668}
PUBLISHED_LOGRANK = {"deepsurv": ("40.1", "31.8", "0.003"), "rsf": ("37.8", "31.2", "0.141")}


def run_gbsg(workspace: Workspace) -> ExperimentReport:
    runs = [
        workspace.run_config("gbsg", seed) for seed in range(2 if workspace.quick else SEED_COUNT)
    ]
    first_run = runs[0]
    c_indices_by_model = {
        model: [get_metric_values(run, "c_index")[model].estimate for run in runs]
        for model in PUBLISHED_LOGRANK
    }
    seed_summary = "; ".join(
        f"{model} {_format_median_range(c_indices, '.3f')}"
        for model, c_indices in c_indices_by_model.items()
    )
    concordance = build_concordance_table(
        {"": workspace.run_and_tune("gbsg")},
        {("", model): c_index for model, c_index in PUBLISHED_C_INDEX.items()},
    )
    comparison = Section(
        "recommendations",
        "Patients who did and did not receive their recommended arm",
        ("Model", "Method", "Median if followed", "If not", "Log-rank p", "Seeds won"),
        tuple(row for model in PUBLISHED_LOGRANK for row in _iter_comparison_rows(runs, model)),
        lead=(
            f"Months. Ours are the median (range) over {len(runs)} seeds. A seed counts as won "
            "when patients who received their recommended arm survive longer, with log-rank p < "
            "0.05.",
        ),
        text_columns=(0, 1),
    )
    sections = build_treatment_sections(
        get_evaluation(first_run), first_run.outcomes.arms, "months"
    )
    return ExperimentReport(
        [
            concordance._replace(
                lead=("The first seed.",), notes=(f"Median (range) over seeds: {seed_summary}.",)
            ),
            comparison,
            *(
                section._replace(lead=("The first seed.",))
                for section in sections
                if section.name == "policies"
            ),
        ],
        select_charts(
            first_run, "treatment", None, "figure-4", "Figure 4, with weights; the first seed"
        ),
        [
            "The paper's medians are sample medians of the observed times, including censored "
            "times, and its log-rank test is unweighted. With unequal arms that test can reject "
            "when treatment has no effect. Our weighted rows have Kaplan-Meier medians, and "
            "weight each patient by the probability of the arm received.",
            "The paper reports one fit of each model. The recommendations here are untuned.",
            HYPERPARAMETER_NOTE,
        ],
    )


def _iter_comparison_rows(runs: Sequence[Results], model: str) -> Iterator[tuple[str, ...]]:
    yield (model, "Published", *PUBLISHED_LOGRANK[model], "")
    weighted_tests = [
        test for run in runs for test in get_evaluation(run).recommendations if test.model == model
    ]
    unweighted_tests = (
        [compute_published_comparison(run, model) for run in runs] if weighted_tests else []
    )
    for method, tests, followed_is_better in (
        (
            "Ours, the paper's method",
            unweighted_tests,
            [test.median_followed > test.median_not_followed for test in unweighted_tests],
        ),
        (
            "Ours, weighted",
            weighted_tests,
            [bool(test.followed_is_better) for test in weighted_tests],
        ),
    ):
        p_values = [test.logrank_p for test in tests]
        win_count = sum(
            p is not None and p < 0.05 and is_better
            for p, is_better in zip(p_values, followed_is_better, strict=True)
        )
        # A median that is not reached is treated as infinite, so it sorts last.
        yield (
            model,
            method,
            _format_median_range([test.median_followed or np.inf for test in tests], ".1f"),
            _format_median_range([test.median_not_followed or np.inf for test in tests], ".1f"),
            _format_median_range(p_values, "p"),
            f"{win_count} of {len(runs)}",
        )


def _format_median_range(values: Sequence[float | None], format_spec: str) -> str:
    defined_values = [value for value in values if value is not None and not np.isnan(value)]
    if not defined_values:
        return "undefined"
    median, low, high = (
        format_p_value(value)
        if format_spec == "p"
        else format_decimal(value, format_spec).replace("inf", "not reached")
        for value in (float(np.median(defined_values)), min(defined_values), max(defined_values))
    )
    return f"{median} ({low} to {high})"
