"""Validation of an experiment before any model is fitted."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from survbench.config.experiment import ExperimentConfig
from survbench.errors import InputError, SettingError
from survbench.experiment.capability_checks import (
    check_model_support,
    check_scoring_support,
    check_treatment_support,
    list_skipped_analyses,
)
from survbench.experiment.context import ExperimentContext, build_context
from survbench.experiment.hashing import get_all_versions
from survbench.experiment.memory import compute_max_workers, estimate_memory
from survbench.ingest.study import ExperimentData, load_experiment_data
from survbench.models.entry import ResolvedEntry, resolve_entry
from survbench.models.search_space import build_search_space
from survbench.preprocessing.features import count_features
from survbench.selection.enrichment import read_candidate_sets
from survbench.store.results import Results, StoredOutcomes


class PreflightResult(NamedTuple):
    header: Results
    """The results file's content without jobs. Every model's entry in its config is resolved."""
    context: ExperimentContext
    max_workers: int
    """The number of workers that fit in this machine's memory."""


@contextmanager
def reraise_as_setting_error(key: str = "") -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise SettingError(f"{key}: {error}" if key else str(error)) from error


def resolve_models(experiment: ExperimentConfig) -> dict[str, ResolvedEntry]:
    """Validate every model's settings and search ranges."""
    entries = {}
    for label, entry in experiment.models.items():
        entries[label] = resolve_entry(entry, f"models.{label}")
        if entry.search:
            build_search_space(label, entry)
    return entries


def run_preflight(experiment: ExperimentConfig, *, local: bool = True) -> PreflightResult:
    """Validate the models, load the data, and check that each model can fit every split."""
    with reraise_as_setting_error():
        entries = resolve_models(experiment)
    experiment = experiment.model_copy(update={"models": entries})
    data = load_experiment_data(experiment)
    check_model_support(entries, data.cohort.outcome)
    check_scoring_support(experiment.scoring, data.cohort.outcome)
    check_treatment_support(data.cohort)
    with reraise_as_setting_error():
        context = build_context(experiment, data)
    min_row_count = min(len(split.train) for split in context.splits)
    column_counts = {}
    for label, entry in entries.items():
        with reraise_as_setting_error(f"models.{label}"):
            entry.model.check_columns(context.cohort.columns, entry.preprocessing)
            column_counts[label] = count_features(entry.preprocessing, context.cohort)
            if size_error := entry.model.check_data_size(min_row_count, column_counts[label]):
                raise InputError(size_error)
    if experiment.selection:
        with reraise_as_setting_error("selection"):
            read_candidate_sets(experiment.selection.gene_sets, context.cohort)
    max_workers = compute_max_workers(estimate_memory(entries, context, column_counts), local=local)
    return PreflightResult(_build_header(experiment, data, context), context, max_workers)


def _build_header(
    experiment: ExperimentConfig, data: ExperimentData, context: ExperimentContext
) -> Results:
    versions = get_all_versions()
    for entry in experiment.models.values():
        versions = versions | resolve_entry(entry).model.get_library_versions()
    return Results(
        config=experiment,
        data_hash=data.data_hash,
        versions=versions,
        description=data.description,
        notes=(*data.notes, *list_skipped_analyses(experiment, context.cohort)),
        outcomes=StoredOutcomes.from_outcome(
            context.cohort.outcome,
            patient=context.cohort.patient,
            ids=data.ids or (),
            true_risk=data.true_risk,
            subgroups=data.subgroups,
        ),
        splits=context.splits,
        times=context.times,
        start_time=context.start_time,
    )
