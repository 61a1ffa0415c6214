"""An experiment's input data: the cohort, its splits, its description and warnings."""

import hashlib
import json
from dataclasses import dataclass, replace

import numpy as np

from survbench.config.experiment import ExperimentConfig
from survbench.config.splits import ColumnSplitConfig
from survbench.data.cohort import Cohort
from survbench.data.splits import Split
from survbench.data.subgroups import Subgrouping
from survbench.errors import InputError
from survbench.formatting import format_truncated_list
from survbench.ingest.cohort_loader import LoadedCohort, read_cohort
from survbench.ingest.cohort_warnings import (
    build_cohort_warnings,
    build_leak_warnings,
    quote_names,
)
from survbench.ingest.expression.scale import assign_expression_scales
from survbench.ingest.patients.overlap import describe_overlap
from survbench.ingest.splits import NO_ROWS, build_splits_from_labels, draw_splits
from survbench.ingest.study_description import build_description
from survbench.records import Array
from survbench.store.description import CohortDescription
from survbench.warning_records import WarningRecord, create_warning

_NULL_MODEL_TYPES = {"kaplan-meier", "cox", "weibull", "lognormal"}


@dataclass(frozen=True)
class ExperimentData:
    cohort: Cohort
    splits: tuple[Split, ...]
    final_split: Split
    """Rows of the final fit: all, or a fixed split's train and valid rows. `test` is empty."""
    ids: tuple[str, ...] | None
    true_risk: Array | None
    subgroups: tuple[Subgrouping, ...]
    description: CohortDescription
    notes: tuple[WarningRecord, ...]
    """Warnings. They never contain a patient id."""
    data_hash: str
    """Hash of all inputs to a fit: values, column names, roles, levels and patient groups."""

    @property
    def outcome_hash(self) -> str:
        return compute_outcome_hash(self.cohort)


def load_experiment_data(experiment: ExperimentConfig) -> ExperimentData:
    split_config = experiment.splits
    column_config = split_config if isinstance(split_config, ColumnSplitConfig) else None
    loaded = read_cohort(
        experiment.dataset, experiment.seed, column_config, experiment.scoring.subgroups
    )
    cohort, overlap = loaded.cohort, None
    _check_predictors(experiment, loaded)
    final_split = Split(train=np.arange(len(cohort)), valid=NO_ROWS, test=NO_ROWS)
    if isinstance(split_config, ColumnSplitConfig):
        splits = build_splits_from_labels(
            np.asarray(loaded.split_labels), cohort.event, split_config.column, loaded.source
        )
        if (overlap := describe_overlap(cohort, splits)) and not split_config.allow_overlap:
            raise _build_overlap_error(experiment, loaded, split_config.column, overlap)
        if len(splits) == 1:
            final_split = splits[0].model_copy(update={"test": NO_ROWS})
    else:
        splits = draw_splits(
            split_config, cohort.outcome.status, cohort.patient, experiment.seed, loaded.source
        )
    cohort = assign_expression_scales(cohort, experiment.dataset, final_split.train)
    leak_warnings = tuple(build_leak_warnings(loaded, overlap))
    description = build_description(
        experiment, replace(loaded, cohort=cohort), splits, leak_warnings
    )
    notes = [*leak_warnings, *build_cohort_warnings(loaded, description, splits)]
    if experiment.tuned_on == compute_outcome_hash(cohort):
        template = (
            "These settings were chosen by `survbench tune` on this same cohort, so the scores "
            "here are optimistic. Publish the nested scores in tune's own results file."
        )
        notes.append(create_warning("tuned_on_cohort", template))
    if symbols := description.symbols:
        columns = tuple(replace(c, symbol=symbols.get(c.name, "")) for c in cohort.columns)
        cohort = replace(cohort, columns=columns)
    return ExperimentData(
        cohort,
        splits,
        final_split,
        loaded.ids,
        loaded.true_risk,
        loaded.subgroups,
        description,
        tuple(notes),
        _compute_data_hash(cohort, loaded.row_hashes),
    )


def compute_outcome_hash(cohort: Cohort) -> str:
    """Hash the times and statuses; invariant to row order, predictors and splits."""
    order = np.lexsort((cohort.outcome.status, cohort.time))
    content = cohort.time[order].tobytes() + cohort.outcome.status[order].tobytes()
    return "c" + hashlib.sha256(content).hexdigest()[:15]  # the prefix makes it a YAML string


def _check_predictors(experiment: ExperimentConfig, loaded: LoadedCohort) -> None:
    """Raise `InputError` if there are no predictors and a model requires them.

    An outcome-only file, such as UCSC Xena's, can still be described and fitted by a null model.
    """
    if not loaded.cohort.has_role("stratum").all():
        return
    model_types = {entry.type for entry in experiment.models.values()}
    had_columns = loaded.left_out or experiment.dataset.exclude or experiment.dataset.id
    if model_types - (_NULL_MODEL_TYPES if had_columns else {"kaplan-meier"}):
        left_out = (
            f" Excluded: {format_truncated_list(quote_names(loaded.left_out))}."
            if loaded.left_out
            else ""
        )
        raise InputError(
            f"{loaded.source}: there are no predictors.{left_out} Add columns or an "
            "`expression` matrix, or check `features`, `exclude` and `keep`."
        )


def _build_overlap_error(
    experiment: ExperimentConfig, loaded: LoadedCohort, column: str, evidence: str
) -> InputError:
    location = f"{loaded.source}, column `{column}`"
    remedy = "Split by patient, as `splits: {kind: kfold}` does."
    if experiment.dataset.test:
        location = str(experiment.dataset.test)
        remedy = "Remove those patients from one file, or rename the ids if the patients differ."
    return InputError(
        f"{location}: {evidence}, so the same patients would be fitted and scored. {remedy} To "
        "reproduce a published split regardless, set `splits: {kind: column, allow_overlap: true}`."
    )


def _compute_data_hash(cohort: Cohort, row_hashes: Array) -> str:
    columns = json.dumps(
        [
            cohort.has_patient_ids,
            cohort.outcome.compute_hash(),
            [(c.name, c.role, c.levels) for c in cohort.columns],
        ]
    )
    symbols = "".join(f"{c.name}\t{c.symbol}\n" for c in cohort.columns if c.symbol)
    scales = "".join(f"{c.block}{c.expression_scale}" for c in cohort.columns if c.expression_scale)
    content = (
        (columns + symbols + scales).encode() + row_hashes.tobytes() + cohort.patient.tobytes()
    )
    return hashlib.sha256(content).hexdigest()
