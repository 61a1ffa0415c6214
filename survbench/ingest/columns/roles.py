"""Selection of the predictor columns, and assignment of their roles."""

from collections.abc import Collection

import numpy as np

from survbench.config.dataset import DatasetConfig
from survbench.data.cohort import Column, Role
from survbench.errors import InputError
from survbench.ingest.columns.levels import find_levels, is_category
from survbench.ingest.columns.names import has_form_status_name, has_id_name, has_outcome_name
from survbench.ingest.grouping import combine_codes, encode_cells
from survbench.ingest.row_alignment import AlignedTables, RowSelection
from survbench.ingest.splits import is_split_column
from survbench.io.dates import is_date_column
from survbench.io.limits import MAX_LEVELS
from survbench.io.table import Table
from survbench.records import Array

OUTCOME_NAME_REASON = "its name denotes an outcome"
ROW_NUMBER_REASON = "it is a row number"
EMPTY_REASON = "it is empty"


def get_explicit_columns(dataset: DatasetConfig) -> set[str]:
    """Return the columns that the config requests by name; these are not excluded as leaks."""
    role_columns = filter(None, (dataset.treatment, dataset.batch, dataset.stratum_column))
    return {*(dataset.features or ()), *dataset.clinical, *dataset.keep, *role_columns}


def check_column_names(aligned: AlignedTables, dataset: DatasetConfig) -> None:
    """Raise `InputError` for a configured column name that is absent or ambiguous."""
    table = aligned.patients.table
    for name in dataset.role_columns.values():
        if f"{name} (2)" in table and table.get_ids(f"{name} (2)") != table.get_ids(name):
            raise InputError(f"{table.source}: two columns are named `{name}`. Rename one.")
    for key in ("features", "exclude", "keep", "categorical", "clinical", "batch", "filter"):
        value = getattr(dataset, key) or ()
        for name in [value] if isinstance(value, str) else value:
            aligned.require_column(name, key)


def select_columns(
    aligned: AlignedTables,
    dataset: DatasetConfig,
    patient: Array,
    reserved: set[str],
    row_number_columns: Collection[str],
) -> tuple[list[Column], dict[str, str]]:
    """Return the predictors in table order, and the reason for each automatic exclusion."""
    columns, left_out = _select_table_columns(
        aligned.patients, dataset, patient, reserved, row_number_columns
    )
    if aligned.samples:  # sample-table columns are used only if the config lists them
        listed = dataset.model_copy(
            update={"features": (*(dataset.features or ()), *dataset.categorical)}
        )
        patient_names = set(aligned.patients.table.names)
        columns += _select_table_columns(aligned.samples, listed, patient, patient_names, ())[0]
    if aligned.genes:
        names, clinical = aligned.genes.table.names, set(dataset.clinical)
        listed_genes = set(dataset.features or ()) & set(names)
        used_names = listed_genes | clinical if listed_genes else set(names)
        used_names -= {*dataset.exclude, *(column.name for column in columns)}
        columns += [
            Column(
                name,
                "clinical" if name in clinical else "gene",
                symbol=aligned.symbols.get(name, ""),
                block=aligned.get_block(name),
            )
            for name in names
            if name in used_names
        ]
    return columns, left_out


def find_row_number_columns(table: Table) -> list[str]:
    """Return the columns that are monotone with integer steps of mean size <= 2."""
    if len(table) < 10:
        return []
    names = []
    with np.errstate(invalid="ignore"):
        initial_steps = np.diff(table.numbers[:10], axis=0)
        for j in np.flatnonzero((initial_steps >= 1).all(0) | (initial_steps <= -1).all(0)):
            steps = np.diff(table.numbers[:, j]) * np.sign(initial_steps[0, j])
            if (steps >= 1).all() and (steps % 1 == 0).all() and steps.mean() <= 2:
                names.append(table.names[j])
    return names


def _select_table_columns(
    selection: RowSelection,
    dataset: DatasetConfig,
    patient: Array,
    reserved: set[str],
    row_number_columns: Collection[str],
) -> tuple[list[Column], dict[str, str]]:
    table, rows = selection
    explicit, categorical = get_explicit_columns(dataset), set(dataset.categorical)
    exempt_from_checks = explicit | {name for name in categorical if not has_outcome_name(name)}
    excluded = {*dataset.role_columns.values(), *dataset.strata} - explicit
    excluded |= {name for name, values in dataset.filter.items() if len(values) == 1} - explicit
    # A batch column keeps its role when it also defines the splits, as in leave-one-study-out.
    excluded |= {*dataset.exclude, *reserved - {dataset.batch}} - {dataset.stratum_column}
    roles: dict[str | None, Role] = dict.fromkeys(dataset.clinical, "clinical")
    roles |= {
        dataset.batch: "batch",
        dataset.treatment: "treatment",
        dataset.stratum_column: "stratum",
    }
    is_empty = np.isnan(np.fmax.reduce(table.numbers, axis=0))
    columns, left_out = [], {}
    for j, name in enumerate(table.names):
        if name in excluded or (dataset.features is not None and name not in explicit):
            continue
        role = roles.get(name, "clinical" if dataset.expression else "gene")
        is_text_category = j in table.texts and is_category(table, name)
        if table.is_missing(name)[rows].all() if j in table.texts else is_empty[j]:
            left_out[name] = EMPTY_REASON
        elif name not in exempt_from_checks and (
            reason := ROW_NUMBER_REASON
            if name in row_number_columns
            else _find_exclusion_reason(selection, name, is_text_category, patient)
        ):
            left_out[name] = reason
        else:
            has_levels = is_text_category or name in categorical or role not in ("gene", "clinical")
            columns.append(Column(name, role, find_levels(table, name, rows) if has_levels else ()))
    return columns, left_out


def _find_exclusion_reason(
    selection: RowSelection, name: str, is_text_category: bool, patient: Array
) -> str | None:
    """Return the reason why the column is not a predictor, or None if it is one."""
    table, rows = selection
    if has_outcome_name(name):
        return OUTCOME_NAME_REASON
    if name.lower() in ("split", "fold") or (is_text_category and is_split_column(table, name)):
        return "it holds split labels, which only `splits: {kind: column}` uses"
    if has_form_status_name(name):
        return "it records which forms were filled in"
    if is_text_category and is_date_column(table, name):
        return "it holds dates"
    is_text = not is_text_category and table.column_indices[name] in table.texts
    if is_text and table.is_non_numeric(name).sum() > 0.9 * np.sum(~table.is_missing(name)):
        return "its numbers have units or bounds; `init` proposes the `replace` that reads them"
    is_named_as_id = has_id_name(name)
    if not (is_text_category or is_named_as_id):
        return None
    codes = encode_cells(table, name)[rows]
    distinct_count = len(np.unique(codes[codes >= 0]))
    if distinct_count < 10:
        return None
    row_count = len(np.unique(combine_codes(patient, codes)[codes >= 0]))
    if distinct_count == row_count:
        return "it has a distinct value for every patient, so it is treated as an identifier"
    if is_named_as_id and distinct_count > max(10, 0.2 * row_count):
        return "it is an identifier"
    if is_text_category and max(14, 0.2 * row_count) < distinct_count:
        hint = "; list it under `categorical` to use it" * (distinct_count <= MAX_LEVELS)
        return (
            f"it has {distinct_count:,} distinct values in {row_count:,} rows, so it is treated "
            f"as an identifier{hint}"
        )
    return None
