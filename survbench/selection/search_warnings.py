"""Warnings that explain a short or empty gene list."""

from collections.abc import Iterator

from survbench.config.selection import SelectionConfig
from survbench.selection.calibrated import GeneDecision
from survbench.selection.search import SIGNIFICANCE_LEVEL, StepwiseSearchResult
from survbench.warning_records import WarningRecord, create_warning

_HINT = "The module list, `shave` and `gene_sets` test such columns together."


def iter_search_warnings(
    search: StepwiseSearchResult,
    decisions: list[GeneDecision],
    names: list[str],
    selection: SelectionConfig,
) -> Iterator[WarningRecord]:
    if unresolved := _find_unresolved_signals(search, decisions, selection):
        yield create_warning(
            "unresolved_signals",
            "A signal was detected at {names}, but correlated columns fit it about equally well, "
            f"so none of them is selected. {_HINT}",
            names=tuple(names[j] for j in unresolved),
        )
    if search.component_markers:
        yield create_warning(
            "prognostic_component",
            "The outcome depends on a principal component of many correlated columns, and this "
            f"list is adjusted for it. Its strongest markers are {{names}}. {_HINT}",
            names=tuple(names[j] for j in search.component_markers),
        )
    if search.is_full:
        yield create_warning(
            "search_truncated",
            "The stepwise search stopped at the maximum model size for this row count.",
        )


def _find_unresolved_signals(
    search: StepwiseSearchResult, decisions: list[GeneDecision], selection: SelectionConfig
) -> list[int]:
    """Return the lead genes of significant signals that cannot be attributed to one group."""
    selected = {decision.gene for decision in decisions if decision.selected}
    q_values = search.compute_test_q_values()
    return [
        signal.lead_gene
        for signal in search.signals
        if signal.lead_gene not in selected
        and q_values[signal.lead_gene] <= SIGNIFICANCE_LEVEL
        and signal.compute_group_probability(selection.group_correlation) < 1 - selection.fdr / 2
    ]
