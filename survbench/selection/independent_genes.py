"""The independent genes of one tree model, from a raw cohort to a `GeneList`."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig
from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import EVENT, Outcome
from survbench.models.bart.model import BayesianTrees
from survbench.models.protocol import Model
from survbench.preprocessing.features import CandidateSet, build_candidates
from survbench.preprocessing.unsupervised import UnsupervisedState
from survbench.records import Array
from survbench.selection.calibrated import evaluate_genes, has_significant_signal
from survbench.selection.gene_matrix import BURDEN_NAME, GeneMatrix, find_first_rows
from survbench.selection.paper import (
    count_permuted_selections,
    list_screened_names,
    select_with_paper_rule,
)
from survbench.selection.search import StepwiseSearchResult, run_stepwise_search
from survbench.selection.search_warnings import iter_search_warnings
from survbench.store.genes import Gene, GeneList
from survbench.warning_records import create_warning

CAPABILITIES = Capabilities(competing_risks=True, delayed_entry=True)
"""With competing risks, the list concerns the cause-specific hazard of the event of interest."""


def supports_gene_selection(model: Model, outcome: Outcome) -> bool:
    return isinstance(model, BayesianTrees) and CAPABILITIES.supports_outcome(outcome)


def search_genes(
    candidate_set: CandidateSet, splits: Sequence[Array]
) -> tuple[StepwiseSearchResult, ...]:
    """Run the stepwise search on all rows, and then on the row indices of each of `splits`."""
    matrix, rows = build_gene_matrix(candidate_set)
    return run_stepwise_search(matrix), *(
        run_stepwise_search(_take_split(matrix, rows, training_rows), find_markers=False)
        for training_rows in splits
    )


def select_genes(
    model: Model,
    preprocessing: PreprocessingConfig,
    selection: SelectionConfig,
    raw: Cohort,
    seed: int,
    *,
    splits: Sequence[Array] = (),
    searches: Sequence[StepwiseSearchResult] = (),
    unsupervised_state: UnsupervisedState | None = None,
) -> GeneList:
    """Select genes on all rows of `raw`. `splits` holds each split's training row indices.

    The calibrated rule needs `searches`, the result of `search_genes` for the same `splits`.
    """
    assert isinstance(model, BayesianTrees)
    raw = replace(raw, outcome=raw.outcome.select_cause(EVENT))
    candidate_set = build_candidates(preprocessing, raw, unsupervised_state)
    # Reused in every split, so that each metagene has one definition.
    unsupervised_state = candidate_set.unsupervised_state
    if selection.rule == "paper":
        gene_list = _build_paper_list(model, selection, raw, candidate_set, seed, splits)
    else:
        gene_list = _build_calibrated_list(
            model, preprocessing.screen, selection, candidate_set, seed, splits, searches
        )
    members = unsupervised_state.metagenes.get_members() if unsupervised_state.metagenes else {}
    genes = [
        gene.model_copy(update={"members": members.get(gene.name, ())}) for gene in gene_list.genes
    ]
    return gene_list.model_copy(update={"genes": tuple(genes)})


def _build_paper_list(
    model: BayesianTrees,
    selection: SelectionConfig,
    raw: Cohort,
    candidate_set: CandidateSet,
    seed: int,
    splits: Sequence[Array],
) -> GeneList:
    preprocessing, unsupervised_state = candidate_set.config, candidate_set.unsupervised_state
    genes = select_with_paper_rule(model, preprocessing, selection, raw, seed, unsupervised_state)
    screened_sets = list_screened_names(model, preprocessing, raw, splits, unsupervised_state)
    return GeneList(
        rule="paper",
        fdr=selection.fdr,
        candidates=int(candidate_set.is_gene.sum()),
        genes=tuple(
            gene.model_copy(update={"screened_rate": _compute_frequency(gene.name, screened_sets)})
            for gene in genes
        ),
        permuted_picks=count_permuted_selections(
            model, preprocessing, selection, raw, seed, unsupervised_state
        ),
        notes=(
            create_warning(
                "paper_rule",
                "`rule: paper` does not control the false discovery rate: it selects null columns.",
            ),
        ),
    )


def _build_calibrated_list(
    model: BayesianTrees,
    shortlist_size: int | None,
    selection: SelectionConfig,
    candidate_set: CandidateSet,
    seed: int,
    splits: Sequence[Array],
    searches: Sequence[StepwiseSearchResult],
) -> GeneList:
    matrix, rows = build_gene_matrix(candidate_set)
    search, *split_searches = searches
    labels = candidate_set.get_labels()
    names = [source for _, source in labels] + [BURDEN_NAME]
    screened_sets, selected_sets = [], []
    for training_rows, split_search in zip(splits, split_searches, strict=True):
        split_matrix = _take_split(matrix, rows, training_rows)
        split_decisions = evaluate_genes(
            model, selection, split_matrix, split_search, shortlist_size, seed
        )
        lead_genes = {decision.gene for decision in split_decisions if decision.selected}
        screened_sets.append({names[decision.gene] for decision in split_decisions})
        selected_sets.append(
            {
                names[decision.gene]
                for decision in split_decisions
                if lead_genes & {decision.gene, decision.group}
            }
        )
    decisions = evaluate_genes(model, selection, matrix, search, shortlist_size, seed)
    genes: dict[str, Gene] = {}
    for decision in decisions:
        name = names[decision.gene]
        fields = decision._asdict() | {
            "name": name,
            "group": None if decision.group is None else names[decision.group],
            "partner": None if decision.partner is None else names[decision.partner],
            "screened_rate": _compute_frequency(name, screened_sets),
            "chosen_rate": _compute_frequency(name, selected_sets),
        }
        del fields["gene"]
        if labels[decision.gene][0] != name and decision.partner is None:
            fields["direction"] = "by category"
        # A categorical column is listed once, by its most significant level.
        if name not in genes or decision.selected > genes[name].selected:
            genes[name] = Gene(**fields)
    symbols = {
        column.name: f"{column.symbol} ({column.name})"
        for column in candidate_set.raw.columns
        if column.symbol
    }
    display_names = [symbols.get(name, name) for name in names]
    notes = list(iter_search_warnings(search, decisions, display_names, selection))
    if len(matrix.ranks) > len(labels):
        notes.append(
            create_warning(
                "burden_adjusted",
                "Many columns are altered in few patients, so each test is adjusted for the "
                "patient's count of such alterations (the mutation burden).",
            )
        )
    if len(rows) < len(candidate_set.raw):
        notes.append(
            create_warning(
                "first_rows_only",
                "This list uses {row_count:,} rows: one per patient or set of identical rows.",
                row_count=len(rows),
            )
        )
    return GeneList(
        rule="calibrated",
        fdr=selection.fdr,
        candidates=len(set(names[: matrix.gene_count])),
        genes=tuple(genes.values()),
        sampled=has_significant_signal(search, selection),
        notes=tuple(notes),
    )


def build_gene_matrix(candidate_set: CandidateSet) -> tuple[GeneMatrix, Array]:
    """Return the matrix and its row indices: one row per patient, as tests assume independence."""
    raw = candidate_set.raw
    rows = find_first_rows(raw.patient)
    genes = (block[rows] for block in candidate_set.iter_gene_blocks())
    outcome = raw.outcome.select_cause(EVENT).take(rows)
    matrix = GeneMatrix.from_blocks(genes, candidate_set.encode_covariates()[rows], outcome)
    return matrix.with_burden(), rows


def _take_split(matrix: GeneMatrix, rows: Array, training_rows: Array) -> GeneMatrix:
    """Restrict `matrix`, which holds the cohort's `rows`, to those in `training_rows`."""
    return matrix.take_rows(np.flatnonzero(np.isin(rows, training_rows)))


def _compute_frequency(name: str, name_sets: list[set[str]]) -> float | None:
    """Return the fraction of `name_sets` that contain `name`, or None if there are no sets."""
    return sum(name in names for names in name_sets) / len(name_sets) if name_sets else None
