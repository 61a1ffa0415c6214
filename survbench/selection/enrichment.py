"""Competitive gene-set tests that allow for correlation between genes (CAMERA).

Wu and Smyth (2012) compare the mean statistic of a set with that of the other genes, and inflate
the variance by the set's mean correlation. Here the statistics are the genes' trend tests.
"""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Cohort
from survbench.preprocessing.columns import get_numeric_gene_mask
from survbench.preprocessing.gene_sets import match_gene_sets
from survbench.records import Array
from survbench.selection.modules import Residualiser
from survbench.stats.multiple_testing import adjust_benjamini_hochberg
from survbench.store.associations import LEAD_GENE_COUNT, Enrichment

MIN_SET_SIZE = 2


def read_candidate_sets(path: Path | None, raw: Cohort) -> dict[str, list[str]]:
    """Return the numeric candidate columns of each set in the GMT file that has any."""
    if path is None:
        return {}
    clusters, _ = match_gene_sets(path, raw, get_numeric_gene_mask(PreprocessingConfig(), raw))
    return {cluster.name: [raw.columns[j].name for j in cluster.genes] for cluster in clusters}


def compute_enrichment(
    gene_sets: Mapping[str, Array],
    z: Array,
    names: Sequence[str],
    residualiser: Residualiser,
    residual_df: int,
    fdr: float,
) -> tuple[Enrichment, ...]:
    """Test each set of indices into `z` and `names`, and sort the results by p-value.

    A set is skipped unless it and its complement each have at least `MIN_SET_SIZE` genes.
    """
    from scipy.special import stdtr

    gene_sets = {
        name: genes
        for name, genes in gene_sets.items()
        if MIN_SET_SIZE <= len(genes) <= len(z) - MIN_SET_SIZE
    }
    size = np.array([len(genes) for genes in gene_sets.values()])
    other_size = len(z) - size
    mean_z = np.array([z[genes].mean() for genes in gene_sets.values()])
    difference = (mean_z - z.mean()) * len(z) / other_size
    inflation = np.array(
        [
            np.square(residualiser.compute_residuals(genes).sum(axis=0)).sum() / len(genes)
            for genes in gene_sets.values()
        ]
    )
    within_sum_squares = len(z) * z.var() - difference**2 * size * other_size / len(z)
    # A statistic's variance is at least 1, whatever a correlated sample of them suggests.
    variance = np.maximum(within_sum_squares / max(len(z) - 2, 1), 1)
    t = difference / np.sqrt(variance * (np.maximum(inflation, 1) / size + 1 / other_size))
    p_values = 2 * stdtr(max(min(residual_df, len(z) - 2), 1), -np.abs(t))
    q_values = adjust_benjamini_hochberg(p_values)
    results = [
        Enrichment(
            gene_set=name,
            size=len(genes),
            mean_z=mean_z[k],
            correlation=(inflation[k] - 1) / (len(genes) - 1),
            direction="higher risk" if t[k] > 0 else "lower risk",
            p_value=p_values[k],
            q_value=q_values[k],
            selected=bool(q_values[k] <= fdr),
            lead_genes=tuple(
                names[j] for j in genes[np.argsort(-np.sign(t[k]) * z[genes])[:LEAD_GENE_COUNT]]
            ),
        )
        for k, (name, genes) in enumerate(gene_sets.items())
    ]
    return tuple(sorted(results, key=lambda result: result.p_value))
