"""The associated genes, modules and enriched gene sets of a cohort."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.preprocessing.features import build_candidates
from survbench.records import Array
from survbench.selection.association_matrix import AssociationMatrix, build_association_matrix
from survbench.selection.association_test import (
    AssociationTest,
    Contrasts,
    compute_candidate_p_values,
)
from survbench.selection.enrichment import compute_enrichment
from survbench.selection.gene_matrix import GeneMatrix
from survbench.selection.modules import GeneModule, Residualiser, find_modules
from survbench.selection.replication import estimate_replication
from survbench.selection.trees import estimate_module_inclusion
from survbench.stats.multiple_testing import adjust_benjamini_hochberg
from survbench.store.associations import (
    AssociationAnalysis,
    AssociationTable,
    Enrichment,
    Module,
    Replication,
)
from survbench.warning_records import WarningRecord, create_warning

CAPABILITIES = Capabilities(
    competing_risks=True, delayed_entry=True, start_stop=True, strata=True, weights=True
)
"""With competing risks, the tests concern the cause-specific hazard of the event of interest."""
MAX_CORRELATED_MODULES = 30
"""The number of leading modules whose correlations are stored for the heat map."""
MIN_SAME_SIGN, MIN_REPLICATED_GENES = 0.65, 10
"""A list of at least this many genes gets a warning if a smaller fraction keeps its sign."""


class ModuleTests(NamedTuple):
    table: AssociationTable
    modules: list[GeneModule]
    """In the order of `table`."""
    scores: Array
    """(modules, rows)."""


def compute_associations(
    selection: SelectionConfig,
    raw: Cohort,
    seed: int,
    gene_sets: Mapping[str, Sequence[str]] | None = None,
) -> AssociationAnalysis:
    """Test every candidate column of `raw`. `gene_sets` holds the column names of each set."""
    data = build_association_matrix(build_candidates(PreprocessingConfig(), raw))
    matrix, contrasts = data.matrix, data.contrasts
    test = AssociationTest(matrix.take_covariates(matrix.adjustment_indices))
    z = test.compute_z(matrix)
    genes = test.build_table(matrix, contrasts, z)
    selected_count = genes.count_selected(selection.fdr)
    replication = estimate_replication(test.model, matrix, selected_count, seed)
    column_names = [contrasts.names[k] for k in contrasts.candidate]
    module_tests = evaluate_modules(test, matrix, build_modules(data))
    inclusions = estimate_module_inclusion(selection, matrix, module_tests.scores, seed)
    rank_by_name = {name: rank for rank, name in enumerate(genes.names)}

    def list_members(columns: Array) -> tuple[str, ...]:
        return tuple(sorted((column_names[j] for j in columns), key=rank_by_name.__getitem__))

    column_by_name = {name: j for j, name in enumerate(column_names)}
    enrichment: tuple[Enrichment, ...] = ()
    if gene_sets:
        columns_by_set = {
            name: np.array([column_by_name[gene] for gene in members], dtype=np.int64)
            for name, members in gene_sets.items()
        }
        residualiser = Residualiser(matrix, test.model.design)
        residual_df = matrix.patient_count - len(test.model.design) - 2
        enrichment = compute_enrichment(
            columns_by_set, z[:, 0], column_names, residualiser, residual_df, selection.fdr
        )
    is_adjusted = data.is_clinical.any()
    leading_scores = module_tests.scores[:MAX_CORRELATED_MODULES]
    return AssociationAnalysis(
        fdr=selection.fdr,
        genes=genes,
        clinical_covariates=data.get_covariate_names(is_clinical=True),
        technical_covariates=data.get_covariate_names(is_clinical=False),
        has_linear_ratios=test.has_linear_ratios,
        is_robust=not test.model.null_model.has_unit_rows,
        unadjusted_count=_count_unadjusted(data, selection.fdr) if is_adjusted else selected_count,
        replication=replication,
        module_tests=module_tests.table,
        modules=tuple(
            Module(
                members=list_members(module.genes),
                negative_members=list_members(module.genes[module.signs < 0]),
                inclusion=inclusion,
            )
            for module, inclusion in zip(module_tests.modules, inclusions, strict=True)
        ),
        module_correlation=leading_scores @ leading_scores.T / matrix.row_count,
        enrichment=enrichment,
        notes=(*data.notes, *_iter_warnings(genes, replication)),
    )


def build_modules(data: AssociationMatrix) -> list[GeneModule]:
    """Cluster the numeric genes by their correlation given the technical covariates."""
    matrix, genes = data.matrix, np.flatnonzero(data.contrasts.is_numeric)
    genes = genes[np.argsort(-data.std[genes], kind="stable")]
    residualiser = Residualiser(matrix, data.get_technical_covariates().values)
    return find_modules(residualiser, genes, matrix.patient_count)


def evaluate_modules(
    test: AssociationTest, matrix: GeneMatrix, modules: list[GeneModule]
) -> ModuleTests:
    """Test each module's score. Modules are named by their order in `modules`."""
    scores = np.reshape(
        [module.compute_score(matrix) for module in modules], (len(modules), matrix.row_count)
    )
    score_matrix = GeneMatrix.from_blocks([scores.T], scores.T[:, :0], matrix.outcome)
    score_matrix = score_matrix._replace(patient=matrix.patient)
    index_by_name = {f"module {k + 1}": k for k in range(len(modules))}
    contrasts = Contrasts.from_numeric_names(list(index_by_name))
    table = test.build_table(score_matrix, contrasts, test.compute_z(score_matrix))
    order = [index_by_name[name] for name in table.names]
    return ModuleTests(table, [modules[k] for k in order], scores[order])


def _count_unadjusted(data: AssociationMatrix, fdr: float) -> int:
    z = AssociationTest(data.get_technical_covariates()).compute_z(data.matrix)
    _, p_values = compute_candidate_p_values(z, data.contrasts)
    return int((adjust_benjamini_hochberg(p_values) <= fdr).sum())


def _iter_warnings(
    genes: AssociationTable, replication: Replication | None
) -> Iterator[WarningRecord]:
    if aliased_names := tuple(genes.names[k] for k in np.flatnonzero(np.isnan(genes.hazard_ratio))):
        yield create_warning(
            "aliased_candidates",
            "These candidates are constant given the adjustment covariates and the risk sets, so "
            "they have no hazard ratio: {names}.",
            names=aliased_names,
        )
    if (
        replication
        and replication.gene_count >= MIN_REPLICATED_GENES
        and replication.same_sign < MIN_SAME_SIGN
    ):
        yield create_warning(
            "poor_replication",
            "The list replicates poorly between halves of the cohort, so it needs validation.",
        )
