"""The schema of `TaskResult.trials`: a finished hyperparameter search."""

from typing import Literal

from survbench.records import Record, StoredValue


class Trial(Record):
    """One candidate's settings, scored on inner validation rows, which exclude all test rows."""

    number: int
    """Zero-based. Trial 0 uses the settings in the config."""
    settings: dict[str, StoredValue]
    """The value of each searched key."""
    status: Literal["complete", "pruned", "failed"]
    """A pruned trial was stopped after a poor inner fold, and cannot be chosen."""
    fold_objectives: tuple[float, ...] = ()
    """The objective in each inner fold that was fitted."""
    validation: float | None = None
    """The metric on the validation rows: the mean over those folds."""
    training: float | None = None
    """The metric on the inner training rows. None without a gap penalty."""
    objective: float | None = None
    """`validation` with the gap penalty applied, in the same direction as the metric."""
    failure: str | None = None


class TrialHistory(Record):
    """The search of one model on one split's training rows."""

    metric: str
    higher_is_better: bool
    sampler: str
    gap_penalty: float
    trials: tuple[Trial, ...]
    best: int | None
    """The number of the chosen trial. None if every trial failed."""

    @property
    def best_settings(self) -> dict[str, StoredValue]:
        """The searched keys' values in the chosen trial."""
        return {} if self.best is None else self.trials[self.best].settings
