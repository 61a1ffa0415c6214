"""The stored description of an experiment's cohort and splits."""

from pathlib import Path

import numpy as np

from survbench.config.experiment import ExperimentConfig
from survbench.config.splits import ColumnSplitConfig, KFoldSplitConfig, SplitConfig
from survbench.data.outcome import Outcome
from survbench.data.splits import Split
from survbench.datasets.catalogue import CREDITS
from survbench.ingest.cohort_loader import LoadedCohort
from survbench.ingest.description import summarize_cohort, summarize_partitions
from survbench.ingest.expression.annotation import read_symbols
from survbench.ingest.expression.scale import summarize_matrices
from survbench.stats.start_time import select_start_time
from survbench.store.description import CohortDescription
from survbench.warning_records import WarningRecord

MIN_START_EVENT_COUNT = 10
"""A training or test set with fewer events does not delay the start time of the whole study."""


def build_description(
    experiment: ExperimentConfig,
    loaded: LoadedCohort,
    splits: tuple[Split, ...],
    leak_warnings: tuple[WarningRecord, ...],
) -> CohortDescription:
    dataset, cohort, outcome = experiment.dataset, loaded.cohort, loaded.cohort.outcome
    genes = [column.name for column in cohort.columns if column.role == "gene"]
    start_time = experiment.scoring.start
    if start_time is None:
        is_predefined = isinstance(experiment.splits, ColumnSplitConfig)
        start_time = _select_common_start_time(outcome, splits if is_predefined else ())
    is_fixed_split = isinstance(experiment.splits, ColumnSplitConfig) and len(splits) == 1
    stratification = f"stratified by {'status' if outcome.competing_causes else 'event'}"
    return CohortDescription(
        **dict(summarize_cohort(cohort, start_time, times=tuple(experiment.scoring.times))),
        source=Path(loaded.source).name,
        matrices=summarize_matrices(cohort),
        encoding="" if dataset.builtin else loaded.encoding,
        credit=CREDITS.get(dataset.builtin or "", ""),
        identical_rows=len(cohort) - len(np.unique(loaded.row_hashes)),
        merged_rows=loaded.merged_count,
        time_unit=dataset.time_unit or ("days" if dataset.start else ""),
        censored_values=loaded.censored_values,
        is_start_stop=outcome.is_start_stop,
        start_time=None if outcome.entry is None or outcome.is_start_stop else start_time,
        landmark=dataset.landmark,
        strata=0 if outcome.stratum is None else len(np.unique(outcome.stratum)),
        total_weight=None if outcome.weight is None else float(outcome.weight.sum()),
        splits=_describe_splits(experiment.splits, splits, stratification),
        partitions=summarize_partitions(cohort, splits[0], start_time) if is_fixed_split else {},
        clinical=int((~cohort.has_role("stratum")).sum()) - len(genes),
        genes=len(genes),
        missing_cells=round(sum(column.missing for column in cohort.columns) * len(cohort)),
        dropped=loaded.dropped,
        left_out=loaded.left_out,
        leaks=tuple(warning.format_message() for warning in leak_warnings),
        symbols={column.name: column.symbol for column in loaded.cohort.columns if column.symbol}
        | (read_symbols(dataset.annotation, dataset, genes) if dataset.annotation else {}),
    )


def _select_common_start_time(outcome: Outcome, splits: tuple[Split, ...]) -> float:
    """Return a start time at which the training and the test rows of each split are at risk.

    Predefined sets may enter at different times, and a set has no hazard before its first entry.
    """
    parts = [outcome.take(rows) for split in splits for rows in (split.train, split.test)]
    large_parts = [part for part in parts if part.event.sum() >= MIN_START_EVENT_COUNT]
    return max(map(select_start_time, [outcome, *large_parts]))


def _describe_splits(split_config: SplitConfig, splits: tuple[Split, ...], suffix: str) -> str:
    if isinstance(split_config, KFoldSplitConfig):
        repeat_text = f" repeated {split_config.repeats} times" if split_config.repeats > 1 else ""
        return f"{split_config.folds}-fold cross-validation{repeat_text}, {suffix}"
    if not isinstance(split_config, ColumnSplitConfig):
        count_text = (
            f"{split_config.repeats} random splits"
            if split_config.repeats > 1
            else "one random split"
        )
        test_size = split_config.test_size
        return f"{count_text} holding out {test_size:.0%} of patients, {suffix}"
    if len(splits) > 1:
        return f"{len(splits)} folds given by the column {split_config.column}"
    train_count, valid_count, test_count = (len(rows) for _, rows in splits[0])
    validation_text = f", {valid_count:,} validation" if valid_count else ""
    return (
        f"a fixed split of {train_count:,} training{validation_text} and {test_count:,} test rows"
    )
