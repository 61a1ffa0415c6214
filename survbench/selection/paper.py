"""The selection rule of Bonato et al. (2011), and its selection counts under permuted outcomes."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig
from survbench.data.cohort import Cohort
from survbench.models.bart.model import BayesianTrees
from survbench.preprocessing.features import fit_preprocessor
from survbench.preprocessing.unsupervised import UnsupervisedState, fit_unsupervised_state
from survbench.records import Array
from survbench.selection.basis_functions import describe_direction
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.screen import screen_genes
from survbench.selection.working_model import WorkingModel
from survbench.stats.multiple_testing import compute_bayesian_q_values
from survbench.store.genes import Gene


def select_with_paper_rule(
    model: BayesianTrees,
    preprocessing: PreprocessingConfig,
    selection: SelectionConfig,
    raw: Cohort,
    seed: int,
    unsupervised_state: UnsupervisedState | None = None,
) -> list[Gene]:
    """Select the longest gene list whose mean of 1 - inclusion is at most `selection.fdr`."""
    features = fit_preprocessor(preprocessing, raw, model.family, unsupervised_state)
    cohort = features.transform_cohort(raw)
    is_used = model.fit(cohort, seed).count_splits() > 0
    matrix = GeneMatrix.from_blocks([cohort.x], cohort.x[:, :0], cohort.outcome)
    z = screen_genes(WorkingModel.from_covariates(matrix), np.arange(matrix.gene_count)).z
    indices_by_source: dict[str, list[int]] = {}
    for j, column in enumerate(cohort.columns):
        if column.role == "gene" or selection.clinical_compete:
            indices_by_source.setdefault(column.source, []).append(j)
    inclusion = np.array(
        [is_used[..., indices].any(axis=-1).mean() for indices in indices_by_source.values()]
    )
    genes, q_values = [], compute_bayesian_q_values(inclusion)
    for k, (name, (first_index, *_)) in enumerate(indices_by_source.items()):
        is_numeric = cohort.columns[first_index].name == name
        gene = Gene(
            name=name,
            inclusion=inclusion[k],
            q_value=q_values[k],
            selected=bool(q_values[k] <= selection.fdr),
            direction=describe_direction(z[first_index]) if is_numeric else "by category",
        )
        genes.append(gene)
    return sorted(genes, key=lambda gene: gene.q_value)


def count_permuted_selections(
    model: BayesianTrees,
    preprocessing: PreprocessingConfig,
    selection: SelectionConfig,
    raw: Cohort,
    seed: int,
    unsupervised_state: UnsupervisedState | None = None,
) -> tuple[int, ...]:
    """Count the genes selected, with screening repeated, for each permutation of the outcomes."""
    rng = np.random.default_rng(seed)
    unsupervised_state = fit_unsupervised_state(preprocessing, raw, unsupervised_state)
    selection_counts = []
    for _ in range(selection.permutations):
        order = rng.permutation(len(raw))
        permuted = replace(raw, outcome=raw.outcome.take(order))
        genes = select_with_paper_rule(
            model, preprocessing, selection, permuted, seed, unsupervised_state
        )
        selection_counts.append(sum(gene.selected for gene in genes))
    return tuple(selection_counts)


def list_screened_names(
    model: BayesianTrees,
    preprocessing: PreprocessingConfig,
    raw: Cohort,
    splits: Sequence[Array],
    unsupervised_state: UnsupervisedState,
) -> list[set[str]]:
    """Return the names of the columns that pass the univariable screen in each split."""
    fits = (
        fit_preprocessor(preprocessing, raw.take(rows), model.family, unsupervised_state)
        for rows in splits
    )
    return [{column.source for column in features.columns} for features in fits]
