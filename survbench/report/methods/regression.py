"""Methods text: the inference that the linear models report."""

from collections.abc import Callable, Iterator

from survbench.report.formatting import format_list
from survbench.report.tables.regression import iter_nested_model_rows
from survbench.store.results import FinalFit, Results

_SENTENCES: tuple[tuple[Callable[[FinalFit], bool], str], ...] = (
    (
        lambda fit: any(row.low for row in fit.coefficients),
        "Ratios of {} come from the final fit, with 95% Wald intervals; the columns of a category, "
        "spline or interaction were tested together.",
    ),
    (
        lambda fit: fit.regressions[0].variance_type == "robust",
        "The variance of {} was the robust sandwich estimate.",
    ),
    (
        lambda fit: fit.regressions[0].variance_type == "clustered",
        "The variance of {} was the robust sandwich estimate, clustered by patient.",
    ),
    (
        lambda fit: any(row.univariable_ratio for row in fit.coefficients),
        "Univariable ratios of {} come from a model of each term alone.",
    ),
    (
        lambda fit: any(t.likelihood_ratio_p is not None for t in fit.regressions[0].term_tests),
        "The added value of each term of {} was assessed by a likelihood-ratio test.",
    ),
    (
        lambda fit: "proportional_hazards_p" in fit.diagnostics,
        "Proportional hazards in {} were assessed by Grambsch and Therneau's score test, against a "
        "trend in Kaplan-Meier-transformed time.",
    ),
    (
        lambda fit: fit.regressions[0].imputation_count > 1,
        "Coefficients of {} were pooled over the imputations by Rubin's rules, with Barnard-Rubin "
        "degrees of freedom; joint Wald tests used the D1 statistic, and other tests D2.",
    ),
    (
        lambda fit: any(row.is_screened for row in fit.coefficients),
        "Genes of {} that were screened on the outcome are reported without intervals or p-values.",
    ),
    (
        lambda fit: fit.regressions[0].equation.family == "fine-gray",
        "In {}, each cause had its own subdistribution model, weighted by a Kaplan-Meier estimate "
        "of the censoring distribution, and competing incidences were capped so that each "
        "patient's incidences sum to at most 1.",
    ),
)
"""A condition on a linear model's final fit, and the sentence about the models that meet it."""


def describe_regressions(results: Results) -> Iterator[str]:
    fits = [fit for fit in results.final_fits if fit.regressions]
    for applies, template in _SENTENCES:
        if labels := [f'"{fit.model}"' for fit in fits if applies(fit)]:
            yield template.format(format_list(labels))
    if any(iter_nested_model_rows(results)):
        yield "Nested regression models were compared by likelihood-ratio tests."
