"""The sentence that opens a report: whether any model outperforms the reference."""

from survbench.metrics.registry import PRIMARY_METRIC, get_metric_title
from survbench.report.formatting import format_list, format_p_value
from survbench.store.evaluation import Comparison, Evaluation

SIGNIFICANCE_LEVEL = 0.05


def format_verdict(evaluation: Evaluation) -> str:
    """State in one sentence whether any model outperforms the reference on C."""
    reference = evaluation.reference
    title = get_metric_title(PRIMARY_METRIC, evaluation.has_competing_risks)
    comparisons = [
        comparison for comparison in evaluation.comparisons if comparison.metric == PRIMARY_METRIC
    ]
    if not comparisons:
        return f"{reference} is the only model, so there are no comparisons."
    ranked = [comparison for comparison in comparisons if comparison.difference is not None]
    if not ranked:
        return f"No model can be compared with {reference}: {comparisons[0].reason}."
    ranked.sort(key=lambda comparison: -(comparison.difference or 0))
    significant = [
        comparison
        for comparison in ranked
        if comparison.p_adjusted is not None and comparison.p_adjusted < SIGNIFICANCE_LEVEL
    ]
    if superior := [comparison for comparison in significant if (comparison.difference or 0) > 0]:
        names, best = format_list([comparison.model for comparison in superior]), superior[0]
        claim = f"{names} outperforms {reference} on {title}, by"
        if len(superior) > 1:
            claim = f"{names} outperform {reference} on {title}, most of all {best.model}, by"
        caveat = f"; the larger difference of {ranked[0].model} is not significant"
        return f"{claim} {_format_comparison(best)}{'' if best is ranked[0] else caveat}."
    best, qualifier = ranked[0], "" if len(significant) == len(ranked) else "significantly "
    return (
        f"No model {qualifier}outperforms {reference} on {title}; "
        f"{'the best of the others, ' + best.model + ',' if len(ranked) > 1 else best.model} "
        f"differs by {_format_comparison(best)}."
    )


def _format_comparison(comparison: Comparison) -> str:
    p = format_p_value(comparison.p_adjusted)
    relation = p.replace("<", "< ") if "<" in p else f"= {p}"
    return (
        f"{comparison.difference:+z.3f} (95% CI {comparison.low:+z.3f} to "
        f"{comparison.high:+z.3f}, Holm-adjusted p {relation})"
    )
