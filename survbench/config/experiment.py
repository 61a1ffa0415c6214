"""The top-level config of an experiment."""

import os
import re
import reprlib
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from pydantic import Field, field_validator

from survbench.config.dataset import DatasetConfig
from survbench.config.preprocessing import PreprocessingConfig
from survbench.config.scoring import ScoringConfig
from survbench.config.search import Search, TuningConfig
from survbench.config.selection import SelectionConfig
from survbench.config.splits import KFoldSplitConfig, SplitConfig
from survbench.records import Record, StoredValue

MAX_MODELS = 200
MAX_NAME_BYTES = 150


class ModelConfig(Record):
    """One entry of `models:`. The loader groups the entry's flat keys into these fields."""

    type: str = Field(description="The model type; by default the entry's label.")
    preprocessing: PreprocessingConfig = PreprocessingConfig()
    settings: dict[str, StoredValue] = {}
    search: Search = Field({}, description="The range of each setting that `tune` searches.")


class ExperimentConfig(Record):
    name: str = Field(
        description="The name of the results file; by default the config file's name."
    )
    seed: int = Field(0, ge=0, description="The random seed of the splits and of every fit.")
    dataset: DatasetConfig = Field(description="A mapping, or the name of a built-in cohort.")
    splits: SplitConfig = Field(
        KFoldSplitConfig(),
        description="By default 5 folds, or the dataset's predefined split if it has one.",
    )
    selection: SelectionConfig | Literal[False] = Field(
        SelectionConfig(), description="Gene selection; `false` skips it."
    )
    scoring: ScoringConfig = Field(
        ScoringConfig(), description="How predictions are scored and compared."
    )
    tune: TuningConfig = Field(
        TuningConfig(), description="Settings of the hyperparameter search of `tune`."
    )
    device: Literal["auto", "cpu", "gpu"] = Field(
        "auto", description="Where the networks and Bayesian trees are fitted. `auto` is the CPU."
    )
    models: dict[str, ModelConfig] = Field(description="Each model's label and settings.")
    tuned_on: str | None = Field(
        None,
        description="Written by `tune`: identifies the cohort on which these settings were tuned.",
    )

    @field_validator("name")
    @classmethod
    def _check_file_name(cls, name: str) -> str:
        if not (name.strip(". ") and name.isprintable() and len(name.encode()) <= MAX_NAME_BYTES):
            raise ValueError(
                f"must be a file name of 1 to {MAX_NAME_BYTES} printable characters, "
                f"but is {reprlib.repr(name)}."
            )
        if set(name) & set("/\\"):
            raise ValueError(
                f"{name!r} is used as a file name, so remove the slash. "
                "Use `--out` to set the directory."
            )
        return name


def list_input_files(experiment: ExperimentConfig) -> tuple[Path, ...]:
    """Return every data file that `experiment` reads."""
    records: list[Iterable[tuple[str, object]]] = [experiment.dataset, experiment.selection or ()]
    records += [entry.preprocessing for entry in experiment.models.values()]
    paths = (value for record in records for _, value in record if isinstance(value, Path))
    return tuple(dict.fromkeys((*paths, *experiment.dataset.expression_blocks.values())))


def derive_experiment_name(file_stem: str) -> str:
    """Return a valid `name`. If `file_stem` must be altered, a hash of it keeps names distinct."""
    name = re.sub(r"[^\w.+ -]", "_", file_stem).strip(". ")
    if name == file_stem and 0 < len(name.encode()) <= MAX_NAME_BYTES:
        return name
    prefix = name.encode()[: MAX_NAME_BYTES - 9].decode(errors="ignore") or "cohort"
    return f"{prefix}-{zlib.crc32(os.fsencode(file_stem)):08x}"
