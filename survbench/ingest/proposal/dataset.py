"""The `dataset:` block of `init`. Loading is retried with each key that an error asks for."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from survbench.config.dataset import DatasetConfig
from survbench.config.splits import ColumnSplitConfig
from survbench.config.validation import validate_config
from survbench.errors import InputError
from survbench.ingest.cohort_loader import LoadedCohort, build_cohort
from survbench.ingest.columns.levels import is_category
from survbench.ingest.columns.numeric import read_numeric_column
from survbench.ingest.decisions import DatasetKeys, MissingKeyError
from survbench.ingest.outcome.status_codes import read_status_codes
from survbench.ingest.proposal.column_inference import infer_id_column, rank_event_columns
from survbench.ingest.proposal.outcome_inference import (
    find_uncertain_keys,
    infer_competing_outcome,
    infer_outcome_keys,
)
from survbench.ingest.proposal.value_suggestions import suggest_value_keys
from survbench.ingest.splits import is_split_column
from survbench.io.reader import read_table
from survbench.io.table import Table

_MAX_ATTEMPTS = 8


@dataclass
class DatasetProposal:
    path: Path
    keys: DatasetKeys = field(default_factory=dict)
    """The keys that the file settles."""
    comments: dict[str | tuple[str, str], str] = field(default_factory=dict)
    """By key, or by key and column."""
    excluded: dict[str, str] = field(default_factory=dict)
    decisions: list[InputError] = field(default_factory=list)
    """The errors that the user has to resolve."""
    assumed_keys: DatasetKeys = field(default_factory=dict)
    """Each decision's most likely option, assumed only to choose columns and models."""
    other_endpoints: list[DatasetKeys] = field(default_factory=list)
    split_column: str | None = None
    loaded: LoadedCohort | None = None

    def build_config(self, **defaults: Any) -> DatasetConfig:
        keys = defaults | _merge_keys(self.keys, self.assumed_keys)
        keys |= {"path": self.path, "exclude": list(self.excluded)}
        if "expression" in keys:
            keys["expression"] = self.path.parent / keys["expression"]
        return validate_config(DatasetConfig, keys, str(self.path))


def propose_dataset(path: Path) -> DatasetProposal:
    proposal, table = DatasetProposal(path), read_table(path)
    id_column = infer_id_column(table)
    proposal.keys = {"id": id_column} if id_column else {}
    skipped_columns = {id_column or "", *rank_event_columns(table)[:1]}
    for key, column, value, comment in (suggestions := suggest_value_keys(table, skipped_columns)):
        proposal.keys = _merge_keys(
            proposal.keys, {key: value if column is None else {column: value}}
        )
        proposal.comments[key if column is None else (key, column)] = comment
    if suggestions:  # the outcome columns are chosen on the corrected values
        table = read_table(path, proposal.build_config(time="<time>", event="<event>"))
    proposal.keys = infer_outcome_keys(table, id_column) | proposal.keys
    for key, names in find_uncertain_keys(table, proposal.keys).items():
        proposal.assumed_keys[key] = proposal.keys.pop(key)
        reason = f"no name identifies the `{key}` column"
        message = f"{path}: {reason}. Set it to one of {', '.join(names)}."
        proposal.decisions.append(MissingKeyError(message, [{key: n} for n in names], reason))
    proposal.split_column = next((n for n in table.names if _is_train_test_column(table, n)), None)
    proposal.excluded = _find_unreadable_columns(table, proposal.build_config())
    competing_keys, proposal.other_endpoints = infer_competing_outcome(
        table, proposal.build_config()
    )
    proposal.keys |= competing_keys
    _load_with_requested_keys(proposal, table)
    return proposal


def _load_with_requested_keys(proposal: DatasetProposal, table: Table) -> None:
    split_config = (
        ColumnSplitConfig(column=proposal.split_column) if proposal.split_column else None
    )
    for _ in range(_MAX_ATTEMPTS):
        try:
            proposal.loaded = build_cohort(table, proposal.build_config(), split_config)
        except InputError as error:
            if not (isinstance(error, MissingKeyError) and error.options):
                proposal.decisions.append(error)
                return
            option = error.options[0]
            if error.is_settled:
                proposal.keys = _merge_keys(proposal.keys, option)
                proposal.comments[next(iter(option))] = error.reason
            elif _merge_keys(proposal.assumed_keys, option) == proposal.assumed_keys:
                return  # the same error again
            else:
                proposal.decisions.append(error)
                proposal.assumed_keys = _merge_keys(proposal.assumed_keys, option)
            if "missing" in option:
                table = read_table(proposal.path, proposal.build_config())
        else:
            proposal.excluded |= proposal.loaded.left_out
            return


def _merge_keys(keys: DatasetKeys, additions: DatasetKeys) -> DatasetKeys:
    """Add `additions` to `keys`. Per-column mappings and their lists are united."""
    merged = keys | additions
    for key in {"missing", "replace"} & keys.keys() & additions.keys():
        merged[key] = keys[key] | additions[key]
        for column in keys[key].keys() & additions[key].keys() if key == "missing" else ():
            merged[key][column] = list(dict.fromkeys((*keys[key][column], *additions[key][column])))
    return merged


def _find_unreadable_columns(table: Table, dataset: DatasetConfig) -> dict[str, str]:
    """Return the reason for each numeric column with cells that no proposed key explains."""
    excluded = {}
    for name in (table.names[j] for j in sorted(table.texts)):
        if name not in dataset.role_columns.values() and not is_category(table, name):
            try:
                read_numeric_column(table, name)
            except InputError as error:
                excluded[name] = str(error).removeprefix(table.source).lstrip(",: ")
    return excluded


def _is_train_test_column(table: Table, name: str) -> bool:
    has_text = table.column_indices[name] in table.texts
    return (
        has_text
        and is_split_column(table, name)
        and bool({"test", "testing"} & set(read_status_codes(table, name)[0]))
    )
