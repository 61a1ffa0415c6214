"""Stepwise gene search, in which each gene is tested conditional on the others.

Adjusting for the genes already in the model increases the power of the next test, and removes the
association of genes that are only correlated with them.
"""

import numpy as np

from survbench.records import Array, Record
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.score_test import compute_log_p_values
from survbench.selection.screen import ScreenResult, find_best_pair, screen_genes
from survbench.selection.signals import (
    MIN_POSTERIOR,
    Signal,
    compute_rank_correlations,
    evaluate_signal,
)
from survbench.selection.working_model import WorkingModel
from survbench.stats.multiple_testing import adjust_benjamini_hochberg, compute_bayesian_q_values

ENTRY_FDR = 0.2
"""Benjamini-Hochberg level at which a gene enters the working model. It exceeds typical target
rates, because weak genes mask each other until some of them are in the model."""
POOL_SIZE = 200
"""Number of top-ranked genes that are retested between screens of all genes."""
MAX_ROUNDS = 4
SIGNIFICANCE_LEVEL = 0.01
"""The level at which an unselected signal or a background component gets a warning."""
DEFAULT_SHORTLIST_SIZE = 24
"""Number of genes passed to BART when the model sets no `screen`."""


class StepwiseSearchResult(Record):
    """The result of a search. It does not depend on the tree model, so all of them share it."""

    signals: list[Signal]
    """Sorted by increasing p-value."""
    z: Array
    log_p: Array
    """As in `ScreenResult`, for every gene, conditional on all signals except its own."""
    is_full: bool
    """Whether the search stopped at the maximum model size."""
    component_markers: list[int]
    """The strongest markers of a prognostic background component, if there is one."""

    def compute_test_q_values(self) -> Array:
        """Return (genes,) q-values, doubled: detection and attribution each get half of the FDR."""
        return np.minimum(2 * adjust_benjamini_hochberg(np.exp(self.log_p)), 1.0)

    def compute_signal_q_values(self, group_probabilities: Array) -> Array:
        """Return (signals,) q-values, given the posterior probability of each signal's group.

        A selected gene is a false discovery if there is no signal or if another gene causes it. The
        attribution error is averaged over signals, but a probability of at most 0.5 gives q = 1.
        """
        test_q = self.compute_test_q_values()[[signal.lead_gene for signal in self.signals]]
        # Each level averages over the signals whose tests pass at that level.
        q_values = np.ones(len(test_q))
        for level in np.unique(test_q):
            passed = test_q <= level
            combined_q = np.maximum(
                2 * compute_bayesian_q_values(group_probabilities[passed]), level
            )
            q_values[passed] = np.minimum(q_values[passed], combined_q)
        return np.where(group_probabilities > 0.5, q_values, 1.0)

    def build_shortlist(self, size: int | None) -> Array:
        """Return at most `size` genes: the signals' lead genes, then the strongest other genes."""
        lead_genes = np.array([signal.lead_gene for signal in self.signals], dtype=np.int64)
        size = size or max(DEFAULT_SHORTLIST_SIZE, len(lead_genes))
        order = np.argsort(self.log_p, kind="stable")
        correlated_candidates = [
            gene
            for signal in self.signals
            for gene in signal.genes[signal.posterior >= MIN_POSTERIOR]
        ]
        # Correlated candidates go last: MCMC mixes too slowly between them and their lead gene.
        order = order[np.argsort(np.isin(order, correlated_candidates), kind="stable")]
        return np.append(lead_genes, order[~np.isin(order, lead_genes)])[:size]


def run_stepwise_search(matrix: GeneMatrix, find_markers: bool = True) -> StepwiseSearchResult:
    """Alternate forward selection and backward elimination, for at most `MAX_ROUNDS` rounds."""
    model = WorkingModel.from_covariates(matrix)
    for _ in range(MAX_ROUNDS):
        expanded_model, screened = _run_forward_selection(model)
        model, signals = _run_backward_elimination(expanded_model)
        if model is expanded_model:
            break
    else:
        screened = screen_genes(model, np.arange(matrix.gene_count))
    z, log_p = screened
    for signal in signals:
        z[signal.lead_gene], log_p[signal.lead_gene] = signal.z[0], signal.log_p[0]
    return StepwiseSearchResult(
        signals=sorted(signals, key=lambda signal: signal.log_p[0]),
        z=z,
        log_p=log_p,
        is_full=model.is_full,
        component_markers=_find_component_markers(model) if find_markers else [],
    )


def _find_component_markers(model: WorkingModel) -> list[int]:
    """Return the top five genes without background adjustment, if a component is prognostic."""
    components = model.components.astype(np.float32)
    if not len(components):
        return []
    model = model.without_background()
    log_p = compute_log_p_values(model.null_model.compute_z(components))
    if log_p.min() > np.log(SIGNIFICANCE_LEVEL / len(components)):
        return []
    return np.argsort(screen_genes(model, np.arange(model.matrix.gene_count)).log_p)[:5].tolist()


def _compute_entry_threshold(model: WorkingModel, rank: int) -> float:
    """Return the log p-value threshold for the gene at the 1-based `rank`."""
    return float(np.log(ENTRY_FDR * rank / model.matrix.gene_count))


def _run_forward_selection(model: WorkingModel) -> tuple[WorkingModel, ScreenResult]:
    """Add genes, then pairs when no gene qualifies. Also return the last screen of all genes."""
    while True:
        screened = screen_genes(model, np.arange(model.matrix.gene_count))
        ranked_genes = np.argsort(screened.log_p, kind="stable")
        ranked_genes = ranked_genes[~np.isin(ranked_genes, model.genes)]
        if model.is_full or not len(ranked_genes):
            return model, screened
        previous_model, pool = model, ranked_genes[:POOL_SIZE]
        log_p = screened.log_p[pool]
        while (
            log_p.min() < _compute_entry_threshold(model, len(model.genes) + 1)
            and not model.is_full
        ):
            model = model.with_columns(int(pool[log_p.argmin()]))
            log_p = screen_genes(model, pool).log_p
        if model is previous_model:
            first, second, interaction_log_p = find_best_pair(model, ranked_genes)
            if interaction_log_p >= _compute_entry_threshold(model, len(model.genes) + 1):
                return model, screened
            model = model.with_pair(first, second)
        model = model.refine_terms(*model.columns).refit_background()


def _run_backward_elimination(model: WorkingModel) -> tuple[WorkingModel, list[Signal]]:
    """Drop genes that are no longer significant, and swap in better-fitting correlated genes."""
    replaced: set[int] = set()
    while model.genes:
        reduced_models = [model.without_gene(gene) for gene in model.genes]
        correlations = compute_rank_correlations(model.matrix, model.genes)
        parts = zip(reduced_models, model.genes, correlations, strict=True)
        signals = [
            evaluate_signal(reduced_model, j, model.get_partners(j), correlation)
            for reduced_model, j, correlation in parts
        ]
        weakest_index = max(range(len(signals)), key=lambda k: signals[k].log_p[0])
        if signals[weakest_index].log_p[0] > _compute_entry_threshold(model, len(signals)):
            model = reduced_models[weakest_index]
            continue
        for reduced_model, signal in zip(reduced_models, signals, strict=True):
            best_gene = int(signal.genes[signal.posterior.argmax()])
            if signal.posterior.max() > 1.01 * signal.posterior[0] and best_gene not in replaced:
                replaced.add(signal.lead_gene)
                partner = signal.partner
                model = (
                    reduced_model.with_columns(best_gene)
                    if partner is None
                    else reduced_model.with_pair(best_gene, partner)
                )
                break
        else:
            return model, signals
    return model, []
