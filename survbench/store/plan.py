"""The plan of a run: what its results file will hold, before any task has run."""

from survbench.records import Record
from survbench.store.results import JOB_TYPES_BY_FIELD, Results, TaskResult
from survbench.store.trials import TrialHistory


class PlannedJob(Record):
    identity: str
    result_type_name: str
    model: str
    trials: TrialHistory | None = None

    @property
    def result_type(self) -> type[TaskResult]:
        types_by_name = {job_type.__name__: job_type for job_type in JOB_TYPES_BY_FIELD.values()}
        return types_by_name[self.result_type_name]


class RunPlan(Record):
    header: Results
    """The content of the results file, without jobs or an evaluation."""
    jobs: tuple[PlannedJob, ...]
