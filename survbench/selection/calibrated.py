"""The calibrated selection rule: score tests detect signals and a BART fit confirms them."""

from typing import NamedTuple

import numpy as np

from survbench.config.selection import SelectionConfig
from survbench.models.bart.model import BayesianTrees
from survbench.records import Array
from survbench.selection.basis_functions import describe_direction
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.search import StepwiseSearchResult
from survbench.selection.signals import MIN_POSTERIOR
from survbench.selection.trees import estimate_tree_inclusion
from survbench.store.genes import Direction

MIN_INCLUSION = 0.5
"""A gene or group is selected only if its inclusion probability exceeds this, at any p-value."""


class GeneDecision(NamedTuple):
    """One gene's selection result. `gene`, `group` and `partner` index the `GeneMatrix` columns."""

    gene: int
    inclusion: float
    q_value: float
    selected: bool
    direction: Direction
    p_value: float
    group: int | None = None
    group_inclusion: float | None = None
    partner: int | None = None


def has_significant_signal(search: StepwiseSearchResult, selection: SelectionConfig) -> bool:
    """Return whether any signal has a q-value at most `selection.fdr` before BART confirmation."""
    group_probabilities = np.array(
        [signal.compute_group_probability(selection.group_correlation) for signal in search.signals]
    )
    return bool((search.compute_signal_q_values(group_probabilities) <= selection.fdr).any())


def evaluate_genes(
    model: BayesianTrees,
    selection: SelectionConfig,
    matrix: GeneMatrix,
    search: StepwiseSearchResult,
    shortlist_size: int | None,
    seed: int,
) -> list[GeneDecision]:
    """Return decisions for the shortlist and its correlated candidates, by increasing q-value.

    MCMC is skipped when no signal has a q-value at most `selection.fdr`.
    """
    shortlist = search.build_shortlist(shortlist_size)
    gene_inclusion = np.zeros(matrix.gene_count)
    gene_inclusion[shortlist] = _compute_inclusion_bound(
        search.log_p[shortlist], len(search.signals), matrix.gene_count
    )
    if has_significant_signal(search, selection):
        sampled_inclusion = estimate_tree_inclusion(
            model, selection, matrix, search, shortlist, seed
        )
        # The shortlist depends on the outcome, which inflates the inclusion of non-lead genes.
        is_lead = np.isin(shortlist, [signal.lead_gene for signal in search.signals])
        gene_inclusion[shortlist] = np.where(
            is_lead, sampled_inclusion, np.minimum(sampled_inclusion, gene_inclusion[shortlist])
        )
    decisions = _build_signal_decisions(search, gene_inclusion, selection)
    shortlist_decisions = [
        GeneDecision(
            j,
            gene_inclusion[j],
            1.0,
            False,
            describe_direction(search.z[j]),
            np.exp(search.log_p[j]),
        )
        for j in shortlist.tolist()
    ]
    decision_by_gene: dict[int, GeneDecision] = {}
    for decision in sorted(decisions, key=_get_sort_key) + shortlist_decisions:
        decision_by_gene.setdefault(decision.gene, decision)
    return sorted(decision_by_gene.values(), key=_get_sort_key)


def _build_signal_decisions(
    search: StepwiseSearchResult, gene_inclusion: Array, selection: SelectionConfig
) -> list[GeneDecision]:
    """Return a decision for each candidate gene of each signal.

    Its inclusion is the signal's BART inclusion times the gene's posterior probability.
    """
    min_correlation = selection.group_correlation
    group_probabilities = np.array(
        [signal.compute_group_probability(min_correlation) for signal in search.signals]
    )
    group_inclusions = (
        group_probabilities * gene_inclusion[[signal.lead_gene for signal in search.signals]]
    )
    q_values = search.compute_signal_q_values(
        np.where(group_inclusions > MIN_INCLUSION, group_probabilities, 0.0)
    )
    decisions = []
    for signal, group_inclusion, q_value in zip(
        search.signals, group_inclusions, q_values, strict=True
    ):
        in_group = signal.get_group_mask(min_correlation)
        for k in np.flatnonzero(in_group | (signal.posterior >= MIN_POSTERIOR)):
            is_grouped = in_group[k] and in_group.sum() > 1
            direction = describe_direction(signal.z[k])
            decisions.append(
                GeneDecision(
                    gene=int(signal.genes[k]),
                    inclusion=gene_inclusion[signal.lead_gene] * signal.posterior[k],
                    q_value=q_value if in_group[k] else 1.0,
                    selected=bool(k == 0 and q_value <= selection.fdr),
                    direction=direction if signal.partner is None else "interaction",
                    p_value=np.exp(signal.log_p[k]),
                    group=signal.lead_gene if is_grouped else None,
                    group_inclusion=group_inclusion if is_grouped else None,
                    partner=signal.partner,
                )
            )
    return decisions


def _compute_inclusion_bound(log_p: Array, signal_count: int, gene_count: int) -> Array:
    """Bound the inclusion probability, with prior odds (signal_count + 1) / gene_count.

    The Bayes factor is its upper bound for a p-value, 1 / (-e p log p) (Sellke et al. 2001).
    """
    log_p = np.minimum(log_p, -1.0)
    return 1 / (1 + gene_count / (signal_count + 1) * np.exp(1 + log_p) * -log_p)


def _get_sort_key(decision: GeneDecision) -> tuple[float, float, float]:
    """Order by q-value, then by decreasing inclusion if the q-value is below 1, then by p-value."""
    return decision.q_value, -decision.inclusion if decision.q_value < 1 else 0, decision.p_value
