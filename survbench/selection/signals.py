"""Conditional test of a working-model gene, and attribution of its signal to correlated genes."""

from typing import NamedTuple

import numpy as np

from survbench.records import Array
from survbench.selection.basis_functions import (
    build_initial_basis,
    build_pair_basis,
    build_refinement_basis,
)
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.screen import compute_pair_log_p, screen_genes
from survbench.selection.working_model import WorkingModel
from survbench.stats.blocks import iter_block_slices

MIN_CANDIDATE_CORRELATION = 0.3
MAX_CORRELATED_CANDIDATES = 150
MIN_POSTERIOR = 0.01
DUPLICATE_CORRELATION = 0.95
"""A gene with this correlation to the lead gene joins its group at any posterior probability."""
EVIDENCE_DECAY_RATE = 10.0
"""Many detected genes per event imply more undetected ones, whose effects accumulate in correlated
genes. So candidates' log likelihood ratios decay at this rate in detected genes per event."""


class Signal(NamedTuple):
    """One association and its candidate genes. Arrays are (candidates, ...), lead gene first."""

    genes: Array
    posterior: Array
    """Probability that each candidate is the causal gene, given that the signal is real."""
    correlation: Array
    """Absolute rank correlation with the lead gene."""
    z: Array
    log_p: Array
    partner: int | None
    """The lead gene's interaction partner, if the pair is more significant than the gene alone."""

    @property
    def lead_gene(self) -> int:
        return int(self.genes[0])

    def get_group_mask(self, min_correlation: float) -> Array:
        """Return a (candidates,) mask of the lead gene and its near-duplicates."""
        is_duplicate = self.correlation >= DUPLICATE_CORRELATION
        is_plausible = (self.posterior >= MIN_POSTERIOR) | is_duplicate
        is_correlated = self.correlation >= min_correlation - 1e-6
        return (is_plausible & is_correlated) | (self.genes == self.lead_gene)

    def compute_group_probability(self, min_correlation: float) -> float:
        """Return the total posterior probability of the lead gene's group."""
        return min(float(self.posterior[self.get_group_mask(min_correlation)].sum()), 1.0)


def compute_rank_correlations(matrix: GeneMatrix, genes: list[int]) -> Array:
    """Return absolute rank correlations of `genes` with all genes, (len(genes), gene_count)."""

    def normalise_rows(ranks: Array) -> Array:
        ranks -= ranks.mean(axis=1, keepdims=True)
        return ranks / np.sqrt(np.vecdot(ranks, ranks) + 1e-12)[:, None]

    normalised_ranks = normalise_rows(matrix.get_scaled_ranks(genes))
    parts = [
        normalised_ranks @ normalise_rows(matrix.get_scaled_ranks(block)).T
        for block in iter_block_slices(*matrix.ranks.shape)
    ]
    return np.abs(np.hstack(parts))[:, : matrix.gene_count]


def evaluate_signal(
    model: WorkingModel, gene: int, partners: list[int], correlation: Array
) -> Signal:
    """Test `gene` given `model`, which omits it, and attribute its signal to correlated genes."""
    closest = np.argsort(-correlation)[: MAX_CORRELATED_CANDIDATES + 1]
    closest = closest[(correlation[closest] >= MIN_CANDIDATE_CORRELATION) & (closest != gene)]
    genes = np.append(gene, closest[~np.isin(closest, model.genes)])
    z, log_p = screen_genes(model, genes)
    partner = None
    for candidate_partner in partners:
        interaction_log_p = compute_pair_log_p(model, genes, np.full(len(genes), candidate_partner))
        partner = candidate_partner if interaction_log_p[0] < log_p[0] else partner
        log_p = np.minimum(log_p, interaction_log_p)
    log_ratios = np.array(
        [_compute_log_evidence(model, j, partner) for j in genes] if len(genes) > 1 else [0.0]
    )
    if partner is None and (is_rare := model.matrix.is_rare(genes)).any():
        # Under least squares, one carrier's early event could score as high as ten such events.
        rare_z = model.null_model.compute_rare_z(model.matrix.get_scaled_ranks(genes[is_rare]))
        log_ratios[is_rare] = rare_z**2 / 2
    decay = np.exp(-EVIDENCE_DECAY_RATE * len(model.genes) / max(model.matrix.event_count, 1))
    log_ratios = log_ratios * decay
    posterior = np.exp(log_ratios - np.logaddexp.reduce(log_ratios))
    return Signal(genes, posterior, correlation[genes], z, log_p, partner)


def _compute_log_evidence(model: WorkingModel, gene: int, partner: int | None) -> float:
    """Return the log of the likelihood ratio averaged over basis functions.

    The initial basis and the refinement basis get equal total weight.
    """
    if partner is not None:
        pair_basis = build_pair_basis(model.matrix, gene, partner)
        return np.logaddexp.reduce(model.null_model.compute_log_likelihood_ratios(pair_basis))
    bases = (build_initial_basis(model.matrix, gene), build_refinement_basis(model.matrix, gene))
    log_means = [
        np.logaddexp.reduce(model.null_model.compute_log_likelihood_ratios(basis))
        - np.log(len(basis))
        for basis in bases
    ]
    return np.logaddexp(*log_means)
