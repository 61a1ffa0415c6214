"""Orchestration of a run, from an experiment to its results file."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from survbench.config.experiment import ExperimentConfig
from survbench.evaluation.stored import ensure_evaluation
from survbench.experiment.context import ExperimentContext
from survbench.experiment.fit_tasks import plan_fit_tasks
from survbench.experiment.gene_tasks import plan_gene_tasks
from survbench.experiment.hashing import compute_hash
from survbench.experiment.session import Session, open_session
from survbench.experiment.task import Task
from survbench.experiment.workers import ExecutionOptions
from survbench.store.plan import PlannedJob, RunPlan
from survbench.store.results import Results, StoredOutcomes
from survbench.treatment.arm_predictions import find_treatment_index
from survbench.warning_records import WarningRecord


def run_experiment(
    experiment: ExperimentConfig,
    out: Path,
    workers: int | None = None,
    cluster: str | None = None,
    force: bool = False,
) -> Results:
    """Run the tasks that `out` lacks and write it. Failed fits are recorded, not raised."""
    with open_session(experiment, out, ExecutionOptions(workers, cluster), force) as session:
        return complete_run(session, plan_tasks(session))


def plan_tasks(session: Session) -> list[Task]:
    experiment, context = session.experiment, session.context
    return [*plan_fit_tasks(experiment, context), *plan_gene_tasks(experiment, context)]


def complete_run(
    session: Session, tasks: Sequence[Task], notes: Sequence[WarningRecord] = ()
) -> Results:
    """Run `tasks`, evaluate their predictions and write the results file."""
    output = session.output
    plan = build_plan(session, tasks, notes)
    results = output.existing_results
    if not (
        results
        and results.fingerprint == plan.header.fingerprint
        and not any(result.retry for result in results.jobs)
    ):
        outcomes = _add_treatment_data(plan.header.outcomes, session.context)
        header = plan.header.model_copy(update={"outcomes": outcomes})
        output.job_cache.save_plan(RunPlan(header=header, jobs=plan.jobs))
        results = header.replace_jobs(session.run_tasks(tasks))
    session.pool.close()
    results = ensure_evaluation(results)
    if results is not output.existing_results:
        output.write_results_file(results)
    output.job_cache.remove_jobs(result.identity for result in results.jobs)
    return results


def build_plan(
    session: Session, tasks: Sequence[Task], notes: Sequence[WarningRecord] = ()
) -> RunPlan:
    header = session.header.model_copy(update={"notes": (*session.header.notes, *notes)})
    jobs = tuple(
        PlannedJob(
            identity=task.compute_identity(session.context),
            result_type_name=task.result_type.__name__,
            model=task.label,
            trials=task.trials,
        )
        for task in tasks
    )
    fingerprint = compute_hash(RunPlan(header=header, jobs=jobs).model_dump())
    return RunPlan(header=header.model_copy(update={"fingerprint": fingerprint}), jobs=jobs)


def _add_treatment_data(outcomes: StoredOutcomes, context: ExperimentContext) -> StoredOutcomes:
    cohort = context.cohort
    treatment_index = find_treatment_index(cohort.columns)
    if treatment_index is None:
        return outcomes
    from survbench.treatment.propensity import estimate_arm_probabilities

    return outcomes.model_copy(
        update={
            "arms": cohort.columns[treatment_index].levels,
            "arm": cohort.x[:, treatment_index].astype(np.int64),
            "propensity": estimate_arm_probabilities(cohort, context.splits),
        }
    )
