"""Warnings about a cohort and its splits. They never contain a patient id."""

import re
from collections.abc import Iterable, Iterator

from survbench.data.splits import Split
from survbench.ingest.cohort_loader import LoadedCohort
from survbench.ingest.patients.merging import LANDMARK_REASON
from survbench.ingest.patients.rows import FILTER_REASON
from survbench.store.description import CohortDescription
from survbench.warning_records import WarningRecord, create_warning


def build_leak_warnings(loaded: LoadedCohort, overlap: str | None) -> Iterator[WarningRecord]:
    """`overlap` is the evidence that the splits share patients, if `allow_overlap` accepts it."""
    for name, reason in loaded.leaks.items():
        if name in loaded.left_out:
            yield create_warning(
                "leak_excluded",
                "The column `{name}` is excluded, because {reason}. If it is a predictor known at "
                "baseline, list it under `keep`; otherwise under `exclude`.",
                name=name,
                reason=reason,
            )
        else:
            yield create_warning(
                "leak_requested",
                "The column `{name}` is used but may leak the outcome: {reason}. Unless it was "
                "known at baseline, remove it from the config; if it was, list it under `keep`.",
                name=name,
                reason=reason,
            )
    if overlap:
        yield create_warning(
            "split_overlap",
            "The predefined split puts the same patients on both sides: {evidence}. This leak "
            "makes the scores optimistic.",
            evidence=overlap,
        )


def build_cohort_warnings(
    loaded: LoadedCohort, description: CohortDescription, splits: tuple[Split, ...]
) -> Iterator[WarningRecord]:
    cohort = loaded.cohort
    for reason, count in loaded.dropped.items():
        if reason not in (FILTER_REASON, LANDMARK_REASON):
            template = f"Dropped {{count:,}} row{'s' * (count > 1)}: {{reason}}."
            yield create_warning("dropped_rows", template, count=count, reason=reason)
    if loaded.merged_count:
        template = "Merged {count:,} repeated rows, so that each patient counts once."
        yield create_warning("merged_rows", template, count=loaded.merged_count)
    yield from loaded.warnings
    columns_by_reason: dict[str, list[str]] = {}
    for name, reason in loaded.left_out.items():
        if name not in loaded.leaks:
            columns_by_reason.setdefault(reason, []).append(name)
    for reason, names in columns_by_reason.items():
        template = "Excluded {names}: {reason}."
        yield create_warning("excluded_columns", template, names=quote_names(names), reason=reason)
    for column in cohort.columns:
        for levels in _group_similar_levels(column.levels):
            yield create_warning(
                "similar_levels",
                "The column `{name}` has the levels {levels}, which differ only in periods, commas "
                "or spaces. If they are the same level, use one spelling, or `replace`.",
                name=column.name,
                levels=quote_names(levels),
            )
    if not cohort.columns:
        template = "There are no predictors, so every patient gets the same prediction."
        yield create_warning("no_predictors", template)
    if description.patients < description.rows and not cohort.outcome.is_start_stop:
        yield create_warning(
            "clustered_rows",
            "The {rows:,} rows are {patients:,} patients. Each row is fitted and scored, and "
            "intervals and random splits keep a patient's rows together.",
            rows=description.rows,
            patients=description.patients,
        )
    if missing_id_count := (loaded.ids or ()).count(""):
        template = "{count:,} rows have no id, and each counts as a separate patient."
        yield create_warning("missing_ids", template, count=missing_id_count)
    if count := sum(not cohort.event[split.test].any() for split in splits):
        template = "{count} of {total} test folds have no events, so cannot be scored."
        yield create_warning("folds_without_events", template, count=count, total=len(splits))


def quote_names(names: Iterable[str]) -> tuple[str, ...]:
    return tuple(f"`{name}`" for name in names)


def _group_similar_levels(levels: tuple[str, ...]) -> list[list[str]]:
    """Group the levels that differ only in periods, commas or whitespace.

    A period or comma before a digit is significant: 1.1 and 11 are different codes.
    """
    spellings: dict[str, list[str]] = {}
    for level in levels:
        spellings.setdefault(re.sub(r"[.,](?!\d)|\s", "", level), []).append(level)
    return [similar_levels for similar_levels in spellings.values() if len(similar_levels) > 1]
