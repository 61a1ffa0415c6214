"""The tasks that make a run's gene lists. All of them use the rows of the final fit."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from survbench.config.experiment import ExperimentConfig, ModelConfig
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.selection import SelectionConfig, is_expression_study
from survbench.experiment.context import ExperimentContext
from survbench.experiment.hashing import compute_hash
from survbench.experiment.task import ModelTask, Task
from survbench.models.entry import resolve_entry
from survbench.preprocessing.features import build_candidates, has_genes
from survbench.preprocessing.unsupervised import UnsupervisedState
from survbench.records import Array
from survbench.selection.associations import CAPABILITIES, compute_associations
from survbench.selection.enrichment import read_candidate_sets
from survbench.selection.independent_genes import (
    search_genes,
    select_genes,
    supports_gene_selection,
)
from survbench.selection.search import StepwiseSearchResult
from survbench.store.results import AssociationFit, GeneFit, TaskResult

STUDY_LABEL = "selection"
"""The `model` of a job that belongs to the study and not to one of its models."""
DEFAULT_TREE_MODEL = "aft-tree"
"""It confirms the independent genes of an expression study that has no tree model."""
SELECTION_COST_FACTOR = 3
"""The duration of a task here, in fits of its model or in passes over the data."""


@dataclass(frozen=True, kw_only=True)
class AssociationTask(Task):
    """Test the genes, modules and gene sets for association. It needs no model."""

    result_type: ClassVar[type[TaskResult]] = AssociationFit

    selection: SelectionConfig
    gene_sets: Mapping[str, Sequence[str]]

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        return self.selection.model_dump(exclude={"gene_sets"}), self.gene_sets

    def estimate_seconds(self, context: ExperimentContext) -> float:
        return 2 * SELECTION_COST_FACTOR * super().estimate_seconds(context)

    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        seed = int(compute_hash(context.seed, "associations")[:8], 16)
        cohort = context.get_training_cohort(None)
        analysis = compute_associations(self.selection, cohort, seed, self.gene_sets)
        return {"analysis": analysis, "notes": analysis.notes}


class SearchFit(TaskResult):
    """It is kept in the job cache until the run ends, and not in the results file."""

    searches: tuple[StepwiseSearchResult, ...] = ()


@dataclass(frozen=True, kw_only=True)
class SearchTask(Task):
    """Run the stepwise search, once for all tree models that have the same candidates."""

    result_type: ClassVar[type[TaskResult]] = SearchFit

    preprocessing: PreprocessingConfig
    resamples: tuple[Array, ...]
    unsupervised_state: UnsupervisedState | None = None

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        settings = self.preprocessing.model_dump(exclude={"screen", "gene_sets"})
        return settings, context.get_unsupervised_key(self.preprocessing), self.resamples

    def attach_shared_state(self, context: ExperimentContext) -> Self:
        return replace(self, unsupervised_state=context.get_unsupervised_state(self.preprocessing))

    def estimate_seconds(self, context: ExperimentContext) -> float:
        search_count = 1 + len(self.resamples)
        return SELECTION_COST_FACTOR * search_count * super().estimate_seconds(context)

    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        cohort = context.get_training_cohort(None)
        candidate_set = build_candidates(self.preprocessing, cohort, self.unsupervised_state)
        return {"searches": search_genes(candidate_set, self.resamples)}


@dataclass(frozen=True, kw_only=True)
class GeneTask(ModelTask):
    """Select one model's independent genes, with its final fit's seed as `rule: paper` requires."""

    result_type: ClassVar[type[TaskResult]] = GeneFit

    selection: SelectionConfig
    resamples: tuple[Array, ...]
    """The training rows on which the selection is repeated, as indices into the final fit's."""
    search_fit: SearchFit | None = None

    def get_identity_inputs(self, context: ExperimentContext) -> Any:
        return self.selection.model_dump(exclude={"gene_sets"}), self.resamples

    def list_dependencies(self, context: ExperimentContext) -> tuple[Task, ...]:
        if self.selection.rule == "paper":
            return ()
        preprocessing = self.entry.preprocessing
        return (
            SearchTask(label=STUDY_LABEL, preprocessing=preprocessing, resamples=self.resamples),
        )

    def attach_dependency_results(self, results: Sequence[Any]) -> Self:
        return replace(self, search_fit=results[0])

    def estimate_seconds(self, context: ExperimentContext) -> float:
        return SELECTION_COST_FACTOR * super().estimate_seconds(context)

    def compute_fields(self, context: ExperimentContext) -> dict[str, Any]:
        if self.search_fit and self.search_fit.failure:
            return self.search_fit.model_dump(include={"failure", "traceback", "retry"})
        genes = select_genes(
            self.entry.model,
            self.entry.preprocessing,
            self.selection,
            context.get_training_cohort(None),
            self.derive_seed(context),
            splits=self.resamples,
            searches=self.search_fit.searches if self.search_fit else (),
            unsupervised_state=self.unsupervised_state,
        )
        return {"genes": genes, "notes": genes.notes}


def _get_resample_indices(context: ExperimentContext) -> tuple[Array, ...]:
    """Return each split's training rows as indices into the final fit's; none for a fixed split."""
    final_index = np.full(len(context.cohort), -1)
    final_index[context.final.train] = np.arange(len(context.final.train))
    resamples = (final_index[split.train] for split in context.splits)
    return tuple(
        indices[indices >= 0] for indices in resamples if len(indices) < len(context.final.train)
    )


def plan_gene_tasks(experiment: ExperimentConfig, context: ExperimentContext) -> list[Task]:
    selection, cohort = experiment.selection, context.cohort
    candidate_count = int(cohort.has_role("gene").sum())
    if selection is False or not (
        candidate_count and CAPABILITIES.supports_outcome(cohort.outcome)
    ):
        return []
    entries = {label: resolve_entry(entry) for label, entry in experiment.models.items()}
    entries = {
        label: entry
        for label, entry in entries.items()
        if supports_gene_selection(entry.model, cohort.outcome)
        and has_genes(entry.preprocessing, cohort)
    }
    resamples = _get_resample_indices(context) if entries else ()
    if not entries and is_expression_study(experiment.dataset, candidate_count):
        entry = resolve_entry(ModelConfig(type=DEFAULT_TREE_MODEL))
        if selection.rule == "calibrated" and supports_gene_selection(entry.model, cohort.outcome):
            entries[DEFAULT_TREE_MODEL] = entry
    gene_sets = read_candidate_sets(selection.gene_sets, cohort)
    return [
        AssociationTask(label=STUDY_LABEL, selection=selection, gene_sets=gene_sets),
        *(
            GeneTask(label=label, entry=entry, selection=selection, resamples=resamples)
            for label, entry in entries.items()
        ),
    ]
