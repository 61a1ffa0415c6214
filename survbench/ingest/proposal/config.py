"""Formatting of the commented config that `init` writes for a table."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from survbench.config.experiment import derive_experiment_name
from survbench.config.strict_yaml import dump_inline_yaml
from survbench.data.cohort import Cohort
from survbench.errors import InputError
from survbench.ingest.decisions import DatasetKeys, MissingKeyError, format_value
from survbench.ingest.proposal.dataset import DatasetProposal, propose_dataset
from survbench.ingest.proposal.models import (
    SupportCheck,
    format_model_lines,
    infer_clinical_columns,
)

_BATCH_NAME = re.compile(r"study|batch|cohort|dataset|cent(re|er)|hospital", re.IGNORECASE)
_KEY_COMMENTS = {
    "time": "time to the event or to censoring",
    "entry": "each row is at risk from this time",
    "start": "date of entry",
    "end": "date of the event or of the last contact",
    "event": "whether the event was observed",
    "id": "the rows of one patient are merged, and never split",
    "competing_outcome": "death before the event is a competing risk",
}


class ConfigProposal(NamedTuple):
    text: str
    decisions: tuple[str, ...]
    """The errors that `run` raises until the user edits the config."""


def propose_config(path: str | Path, is_supported: SupportCheck) -> ConfigProposal:
    """Return YAML to save next to `path`. What the file does not settle is left as comments."""
    path = Path(path)
    proposal = propose_dataset(path)
    cohort = proposal.loaded.cohort if proposal.loaded else None
    clinical = infer_clinical_columns(cohort) if cohort else []
    name = derive_experiment_name(Path(path.name.removesuffix(".gz")).stem)
    lines = [
        "# These columns are inferred: review them, then `survbench check` this file and `run` it.",
        f"name: {dump_inline_yaml(name)}",
        "seed: 0",
        "dataset:",
        f"  path: {dump_inline_yaml(path.name)}  # relative to this file",
        *(f"  {line}" for line in _format_dataset_lines(proposal, clinical)),
        _format_splits_line(proposal.split_column, cohort),
        "selection: {fdr: 0.1}  # the false discovery rate of the gene list; `false` skips it",
        "models:",
        *(f"  {line}" for line in format_model_lines(cohort, clinical, is_supported)),
    ]
    return ConfigProposal("\n".join(lines) + "\n", tuple(map(str, proposal.decisions)))


def _format_dataset_lines(proposal: DatasetProposal, clinical: list[str]) -> Iterator[str]:
    for key, value in proposal.keys.items():
        if key in ("missing", "replace"):
            yield f"{key}:"
            for column, cells in value.items():
                comment = _format_comment(proposal.comments.get((key, column), ""))
                yield f"  {dump_inline_yaml(column)}: {format_value(cells)}{comment}"
        else:
            comment = _format_comment(proposal.comments.get(key, _KEY_COMMENTS.get(key, "")))
            yield f"{key}: {format_value(value)}{comment}"
    for error in proposal.decisions:
        yield from _format_decision(error, proposal)
    if proposal.other_endpoints:
        yield "# To study another endpoint of the file, replace `time` and `event` with:"
        yield from _format_options(proposal.other_endpoints)
    if proposal.excluded:
        yield "exclude:"
    for column, reason in proposal.excluded.items():
        yield f"  - {dump_inline_yaml(column)}{_format_comment(reason)}"
    line = f"clinical: {dump_inline_yaml(clinical)}" if clinical else "# clinical: [age]"
    yield f"{line}  # kept in every model; the rest are candidates for selection"
    if "time" in proposal.keys:
        yield "# time_unit: months  # for the labels of tables and figures"
    yield "# categorical: [stage]  # numbers that are codes for categories"
    yield "# treatment: arm  # recommend an arm for each patient"
    columns = proposal.loaded.cohort.columns if proposal.loaded else ()
    batch_names = (c.name for c in columns if len(c.levels) > 1 and _BATCH_NAME.fullmatch(c.name))
    if name := next(batch_names, None):
        value = dump_inline_yaml(name)
        yield f"# batch: {value}  # `splits: {{column: {value}}}` then leaves out one at a time"
    if "expression" not in proposal.keys:
        yield "# expression: genes.tsv  # a matrix of genes and samples, joined by id"


def _format_decision(error: InputError, proposal: DatasetProposal) -> Iterator[str]:
    if not (isinstance(error, MissingKeyError) and len(error.options) > 1):
        # A single option is not the only remedy, and the message gives the others.
        message = str(error).replace(str(proposal.path), proposal.path.name)
        yield _format_comment(f"DECISION NEEDED: {message}").lstrip()
        yield from _format_options(getattr(error, "options", ()))
        return
    is_repeated = any(option.keys() & proposal.keys.keys() for option in error.options)
    action = "Merge one option into the keys above" if is_repeated else "Uncomment one option"
    yield _format_comment(f"DECISION NEEDED: {error.reason}. {action}:").lstrip()
    yield from _format_options(error.options)


def _format_options(options: Sequence[DatasetKeys]) -> Iterator[str]:
    for index, option in enumerate(options):
        yield from ["# or"] * bool(index)
        yield from (f"# {key}: {format_value(value)}" for key, value in option.items())


def _format_comment(text: str) -> str:
    printable_text = "".join(character if character.isprintable() else " " for character in text)
    return f"  # {printable_text}" if text else ""


def _format_splits_line(split_column: str | None, cohort: Cohort | None) -> str:
    if split_column:
        split_config = {"kind": "column", "column": split_column}
        return f"splits: {dump_inline_yaml(split_config)}  # predefined in the file"
    event_count = len(np.unique(cohort.patient[cohort.event])) if cohort else 5
    return f"splits: {{kind: kfold, folds: {min(max(event_count, 2), 5)}, repeats: 1}}"
