"""An open experiment: its loaded data, locked output file and reusable workers."""

import logging
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from survbench.backend.environment import limit_to_one_thread
from survbench.config.experiment import ExperimentConfig
from survbench.errors import build_write_error
from survbench.execution.progress import report_progress
from survbench.experiment.capability_checks import SKIPPED_ANALYSIS_CODE
from survbench.experiment.context import ExperimentContext
from survbench.experiment.matrix_file import build_context_loader
from survbench.experiment.output import ResultsOutput, lock_output
from survbench.experiment.preflight import run_preflight
from survbench.experiment.task import Task
from survbench.experiment.workers import WORKER_STARTUP_SECONDS, ExecutionOptions, WorkerPool
from survbench.store.results import Results, TaskResult

logger = logging.getLogger(__name__)

LARGE_MATRIX_BYTES = 1e8
"""Above this size, the parent process also uses the memory-mapped matrix instead of its copy."""


@dataclass(frozen=True)
class Session:
    """Runs tasks for one experiment. Created by `open_session`."""

    header: Results
    """The content of the results file that is known before any task has run."""
    context: ExperimentContext
    output: ResultsOutput
    pool: WorkerPool

    @property
    def experiment(self) -> ExperimentConfig:
        """The config, with every model's entry resolved."""
        return self.header.config

    def run_tasks(self, tasks: Sequence[Task], title: str = "Fitting") -> list[TaskResult]:
        """Return the tasks' results in order, reusing saved ones and saving new ones."""
        identities = [task.compute_identity(self.context) for task in tasks]
        results: dict[str, TaskResult] = {}
        self._collect_results(dict(zip(identities, tasks, strict=True)), results, title)
        return [
            results[identity].model_copy(update={"model": task.label, "trials": task.trials})
            for identity, task in zip(identities, tasks, strict=True)
        ]

    def _collect_results(
        self, tasks: Mapping[str, Task], results: dict[str, TaskResult], title: str
    ) -> None:
        """Add the result of each of `tasks`, and of any dependency, to `results` by identity."""
        pending = {}
        for identity, task in tasks.items():
            if saved_result := self.output.find_saved_result(identity, task.result_type):
                results[identity] = saved_result
            else:
                pending[identity] = task
        dependencies = {
            identity: [(other.compute_identity(self.context), other) for other in required_tasks]
            for identity, task in pending.items()
            if (required_tasks := task.list_dependencies(self.context))
        }
        if dependencies:
            first_batch = dict(pair for pairs in dependencies.values() for pair in pairs)
            seconds = sum(task.estimate_seconds(self.context) for task in first_batch.values())
            if seconds >= WORKER_STARTUP_SECONDS:  # Otherwise workers would idle meanwhile.
                first_batch |= {key: pending[key] for key in pending if key not in dependencies}
            self._collect_results(first_batch, results, title)
            for identity, pairs in dependencies.items():
                required_results = [results[key] for key, _ in pairs]
                pending[identity] = pending[identity].attach_dependency_results(required_results)
        if pending := {key: task for key, task in pending.items() if key not in results}:
            self._execute_tasks(pending, results, title)

    def _execute_tasks(
        self, tasks: Mapping[str, Task], results: dict[str, TaskResult], title: str
    ) -> None:
        prepared_tasks = {
            identity: replace(task, trials=None).attach_shared_state(self.context)
            for identity, task in tasks.items()
        }
        with (
            report_progress(title, len(results) + len(tasks)) as update_progress,
            closing(self.pool.execute_tasks(prepared_tasks)) as completed,
        ):
            for result, remaining_seconds in completed:
                if result is not None:
                    self.output.job_cache.save_job(result)
                    results[result.identity] = result
                update_progress(len(results), remaining_seconds)


@contextmanager
def open_session(
    experiment: ExperimentConfig, out: Path, options: ExecutionOptions, force: bool = False
) -> Iterator[Session]:
    """Validate, load and lock. With `force`, `out` may hold another experiment or another file."""
    with ExitStack() as stack:
        stack.enter_context(limit_to_one_thread())
        header, context, max_workers = run_preflight(experiment, local=options.cluster is None)
        for note in header.notes:
            if note.code == SKIPPED_ANALYSIS_CODE:
                logger.warning("Warning: %s", note.format_message())
        try:
            output = stack.enter_context(lock_output(out, header, force))
            scratch_directory = output.job_cache.scratch_directory
            uses_processes = options.workers != 1 and options.cluster is None
            if uses_processes and context.cohort.x.nbytes > LARGE_MATRIX_BYTES:
                context = build_context_loader(context, scratch_directory)()
            pool = WorkerPool(context, options, max_workers, scratch_directory)
            yield Session(header, context, output, stack.enter_context(closing(pool)))
        except OSError as error:
            hint = "run the same command to resume: finished jobs and earlier results are intact"
            raise build_write_error(out, error, hint) from error
