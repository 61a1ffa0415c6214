"""The state that all tasks of an experiment share. It is sent to each worker once."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from survbench.backend.devices import Platform
from survbench.config.experiment import ExperimentConfig
from survbench.config.preprocessing import PreprocessingConfig
from survbench.data.cohort import Cohort
from survbench.data.splits import Split
from survbench.experiment.hashing import compute_hash, get_numerical_versions
from survbench.metrics.time_grid import build_time_grid, get_start_time
from survbench.preprocessing.unsupervised import (
    UnsupervisedState,
    compute_unsupervised_key,
    prepare_unsupervised_state,
)
from survbench.records import Array

if TYPE_CHECKING:  # Workers do not need the reader, and start faster without it.
    from survbench.ingest.study import ExperimentData

MAX_PADDING_ROWS = 4000
"""Padding rows, summed over splits, that cost about as much as one more compilation."""


@dataclass(frozen=True)
class ExperimentContext:
    """The cohort, splits and seed. A `split_index` of None denotes the final fit's rows."""

    cohort: Cohort
    """All rows, before preprocessing."""
    splits: tuple[Split, ...]
    final: Split
    times: Array
    seed: int
    capacity: int
    """The row count to which every training set is padded."""
    split_hashes: dict[int | None, str]
    """By split index: a hash of the data, row indices, capacity, seed and software versions."""
    start_time: float = 0.0
    """With delayed entry: predictions are conditional on being event-free at this time."""
    platform: Platform = "cpu"
    """Where the JAX models are fitted."""
    _unsupervised_keys: dict[PreprocessingConfig, str | None] = field(default_factory=dict)
    _unsupervised_states: dict[str, UnsupervisedState] = field(default_factory=dict, init=False)

    def get_unsupervised_key(self, preprocessing: PreprocessingConfig) -> str | None:
        """Return the unsupervised state's key, cached since it reads the gene-set file."""
        if preprocessing not in self._unsupervised_keys:
            self._unsupervised_keys[preprocessing] = compute_unsupervised_key(preprocessing)
        return self._unsupervised_keys[preprocessing]

    def get_unsupervised_state(
        self, preprocessing: PreprocessingConfig
    ) -> UnsupervisedState | None:
        """Return the outcome-independent preprocessing that all splits share, computed once."""
        if (key := self.get_unsupervised_key(preprocessing)) is None:
            return None
        if key not in self._unsupervised_states:
            self._unsupervised_states[key] = prepare_unsupervised_state(preprocessing, self.cohort)
        return self._unsupervised_states[key]

    def get_split(self, split_index: int | None) -> Split:
        return self.final if split_index is None else self.splits[split_index]

    def resolve_fit_split(self, split_index: int | None) -> int | None:
        """Return `split_index`, or None for a fixed split, which reuses the final fit."""
        split, final = self.get_split(split_index), self.final
        if np.array_equal(split.train, final.train) and np.array_equal(split.valid, final.valid):
            return None
        return split_index

    def get_training_cohort(self, split_index: int | None) -> Cohort:
        """Return the split's raw training rows, with its validation rows attached."""
        split = self.get_split(split_index)
        uses_all_rows = np.array_equal(split.train, np.arange(len(self.cohort)))
        return replace(
            self.cohort if uses_all_rows else self.cohort.take(split.train),
            validation=self.cohort.take(split.valid) if len(split.valid) else None,
            capacity=max(self.capacity, len(split.train)),
        )


def compute_shared_capacity(splits: Sequence[Split], final: Split) -> int:
    """Return the largest training size, or the final fit's size if padding to it is cheap.

    With equal capacities, the splits and the final fit share one compilation.
    """
    max_train_size = max(len(split.train) for split in splits)
    padding_row_count = (len(final.train) - max_train_size) * len(splits)
    return len(final.train) if 0 < padding_row_count <= MAX_PADDING_ROWS else max_train_size


def build_context(
    experiment: ExperimentConfig, experiment_data: ExperimentData
) -> ExperimentContext:
    # Workers get a contiguous, read-only matrix, so in-process fits must get the same.
    x = experiment_data.cohort.x
    x = x.view() if x.flags.forc else np.ascontiguousarray(x)
    x.flags.writeable = False
    cohort = replace(experiment_data.cohort, x=x)
    capacity = compute_shared_capacity(experiment_data.splits, experiment_data.final_split)
    scoring = experiment.scoring
    if scoring.start is None:
        scoring = scoring.model_copy(
            update={"start": experiment_data.description.start_time or None}
        )
    start_time = get_start_time(cohort.outcome, scoring)
    common_hash = compute_hash(
        experiment_data.data_hash,
        start_time,
        cohort.outcome.compute_hash(),
        capacity,
        experiment.seed,
        get_numerical_versions(),
    )
    splits_by_index: dict[int | None, Split] = {None: experiment_data.final_split}
    splits_by_index.update(enumerate(experiment_data.splits))
    return ExperimentContext(
        cohort=cohort,
        splits=tuple(experiment_data.splits),
        final=experiment_data.final_split,
        times=build_time_grid(cohort.outcome, scoring),
        start_time=start_time,
        platform="gpu" if experiment.device == "gpu" else "cpu",
        seed=experiment.seed,
        capacity=capacity,
        split_hashes={
            index: compute_hash(common_hash, index, split.model_dump())
            for index, split in splits_by_index.items()
        },
    )
