"""The schema of a results file."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Self

from survbench.data.outcome import Outcome
from survbench.data.splits import Split
from survbench.data.subgroups import Subgrouping
from survbench.records import Array, Record, StoredValue
from survbench.store.associations import AssociationAnalysis
from survbench.store.coefficients import Coefficient, RegressionSummary
from survbench.store.config import StoredConfig
from survbench.store.description import CohortDescription, RowFingerprint
from survbench.store.effects import Effects
from survbench.store.evaluation import Evaluation
from survbench.store.genes import GeneList
from survbench.store.trials import TrialHistory
from survbench.warning_records import RecordWithNotes


class StoredOutcomes(Record):
    """The cohort data that scoring needs. Arrays have shape (rows,) unless stated otherwise."""

    time: Array
    event: Array
    patient: Array
    ids: tuple[str, ...] = ()
    """Each row's value in the user's id column, if there is one."""
    arms: tuple[str, ...] = ()
    arm: Array | None = None
    """The index in `arms` of the treatment received."""
    propensity: Array | None = None
    """(rows, arms): P(arm | x)."""
    true_risk: Array | None = None
    """None unless the cohort is simulated."""
    subgroups: tuple[Subgrouping, ...] = ()
    """The columns of `scoring.subgroups`, the batch and the strata."""
    status: Array | None = None
    """Stored only with competing risks. This field and the rest are those of `Outcome`."""
    entry: Array | None = None
    stratum: Array | None = None
    weight: Array | None = None
    competing_causes: tuple[str, ...] = ()
    is_start_stop: bool = False

    @classmethod
    def from_outcome(cls, outcome: Outcome, **other_fields: object) -> StoredOutcomes:
        stored = {field.name: getattr(outcome, field.name) for field in fields(outcome)}
        status = outcome.status if outcome.competing_causes else None
        return cls.model_validate(
            stored | {"status": status, "event": outcome.event} | other_fields
        )

    @property
    def outcome(self) -> Outcome:
        stored = {field.name: getattr(self, field.name) for field in fields(Outcome)}
        stored["status"] = self.event if self.status is None else self.status
        return Outcome(**stored)


class TaskResult(RecordWithNotes):
    """The fields that every job records, whether it succeeded or failed."""

    identity: str
    model: str
    """The label in the config."""
    seconds: float
    failure: str | None = None
    traceback: str | None = None
    """The traceback of an unexpected exception."""
    retry: bool = False
    """True if the failure was external, such as a worker crash. The next run retries the job."""
    diagnostics: dict[str, float] = {}
    trials: TrialHistory | None = None
    """Under `tune`: the search that chose this job's settings."""


class SplitFit(TaskResult):
    """One model's predictions for one split's test rows, in the order of `Split.test`."""

    split: int
    risk: Array | None = None
    """(test rows,)."""
    survival: Array | None = None
    """(test rows, times), float32, at `Results.times`."""
    incidence: Array | None = None
    """(test rows, times, causes), float32. Stored only with competing risks."""
    arm_risk: Array | None = None
    """(test rows, arms): the counterfactual risk under each arm."""
    arm_mean_survival: Array | None = None
    """(test rows, arms): restricted mean survival, up to the last of `Results.times`. With
    competing risks, that time minus the restricted mean time lost to the event of interest."""
    arm_best: Array | None = None
    """(test rows, arms): the posterior probability that each arm has the lowest risk."""
    importance: dict[str, float] = {}
    """The fall in the test rows' C-index when each input is permuted. Only the first splits."""


class FinalFit(TaskResult):
    """One model fitted on all rows, or on the training rows of a fixed split."""

    risk_scale: str = "score"
    pipeline: dict[str, StoredValue] | None = None
    """The fitted preprocessing and model, used by `predict`."""
    traces: dict[str, Array] = {}
    coefficients: tuple[Coefficient, ...] = ()
    regressions: tuple[RegressionSummary, ...] = ()
    """For a linear model: the event of interest, then each competing cause with its own fit."""
    effects: Effects | None = None
    """Partial dependence and the nomogram."""
    is_cause_specific: bool = False
    """Whether the model was fitted once per cause, and the fits combined."""
    parameter_count: int = 0
    """The number of encoded columns before screening."""
    training_rows: RowFingerprint | None = None
    """Salted hashes, by which `predict --score` recognises training patients."""


class AssociationFit(TaskResult):
    """The study's associated genes, modules and gene sets."""

    analysis: AssociationAnalysis | None = None


class GeneFit(TaskResult):
    """One model's independent genes."""

    genes: GeneList | None = None


class Results(RecordWithNotes):
    config: StoredConfig
    """The experiment, with every default filled in."""
    data_hash: str
    versions: dict[str, str]
    description: CohortDescription
    outcomes: StoredOutcomes
    splits: tuple[Split, ...]
    times: Array
    """The increasing time grid of the stored survival curves."""
    start_time: float = 0.0
    """Under delayed entry, the stored curves are conditional on being event-free at this time."""
    split_fits: tuple[SplitFit, ...] = ()
    final_fits: tuple[FinalFit, ...] = ()
    association_fits: tuple[AssociationFit, ...] = ()
    gene_fits: tuple[GeneFit, ...] = ()
    evaluation: Evaluation | None = None
    """The cached metrics of these predictions, so that a report need not recompute them."""
    fingerprint: str = ""
    """A hash of all inputs. A run with the same fingerprint leaves the file unchanged."""

    @property
    def jobs(self) -> tuple[TaskResult, ...]:
        return (*self.split_fits, *self.final_fits, *self.association_fits, *self.gene_fits)

    def replace_jobs(self, jobs: Sequence[TaskResult]) -> Self:
        """Return a copy whose jobs are replaced by `jobs`."""
        fits = {
            field: tuple(job for job in jobs if isinstance(job, job_type))
            for field, job_type in JOB_TYPES_BY_FIELD.items()
        }
        return self.model_copy(update=fits)


JOB_TYPES_BY_FIELD: dict[str, type[TaskResult]] = {
    "split_fits": SplitFit,
    "final_fits": FinalFit,
    "association_fits": AssociationFit,
    "gene_fits": GeneFit,
}
