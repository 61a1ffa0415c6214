"""The choice of an executor for a batch of tasks, and the tasks' conversion to work items."""

import logging
from collections.abc import Generator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path

from survbench.backend.devices import check_gpu
from survbench.backend.environment import limit_process_to_one_thread
from survbench.errors import InputError
from survbench.execution.dispatch import dispatch_items
from survbench.execution.protocol import Executor, WorkItem
from survbench.execution.scheduler import Schedule
from survbench.execution.serial_executor import SerialExecutor
from survbench.experiment.context import ExperimentContext
from survbench.experiment.gpu import run_batched
from survbench.experiment.hashing import compute_hash
from survbench.experiment.matrix_file import build_context_loader
from survbench.experiment.task import Task, run_task
from survbench.store.results import TaskResult

logger = logging.getLogger(__name__)

WORKER_STARTUP_SECONDS = 1.5
"""Tasks with a lower estimated total run serially, since starting a worker would cost more."""


@dataclass(frozen=True)
class ExecutionOptions:
    workers: int | None = None
    """The number of local processes; by default one per core. Ignored with `cluster`."""
    cluster: str | None = None
    """The address of a Dask scheduler."""

    def __post_init__(self) -> None:
        if self.workers is not None and self.workers < 1:
            raise InputError(
                f"--workers is {self.workers}. Use 1 or more, or omit it to use all cores."
            )
        if self.cluster is not None and find_spec("distributed") is None:
            raise InputError(
                "--cluster needs Dask. Install it with: pip install 'survbench[cluster]'"
            )


def _run_remote_task(
    task: Task, identity: str, expected_versions: dict[str, str], context: ExperimentContext
) -> TaskResult:
    versions = task.get_software_versions()
    if differences := [
        name for name, version in expected_versions.items() if versions.get(name) != version
    ]:
        raise InputError(
            f"differs from this machine in {', '.join(differences)}. "
            "Install the same versions on both."
        )
    return run_task(task, identity, context)


@dataclass
class WorkerPool:
    """Runs batches of tasks. Workers start with the first batch that needs them, and are reused."""

    context: ExperimentContext
    options: ExecutionOptions
    max_workers: int
    """The number of workers that fit in memory."""
    scratch_directory: Path
    _executor: Executor[ExperimentContext] | None = None
    _schedule: Schedule[ExperimentContext, TaskResult] = field(default_factory=Schedule)

    def execute_tasks(
        self, tasks_by_identity: Mapping[str, Task]
    ) -> Generator[tuple[TaskResult | None, float]]:
        """Yield (result, remaining seconds), with GPU tasks last.

        A result of None carries the initial time estimate.
        """
        cpu_items, gpu_items = [], []
        for identity, task in tasks_by_identity.items():
            item = self._build_work_item(identity, task)
            if self.options.cluster is None and task.get_platform(self.context) == "gpu":
                gpu_items.append(item)
            else:
                cpu_items.append(item)
        if gpu_items:
            check_gpu()
        if cpu_items:
            self._schedule.add_items(cpu_items)
            executor = self._get_executor()
            yield None, self._schedule.estimate_remaining_seconds() / executor.count_slots()
            yield from dispatch_items(self._schedule, executor)
        if gpu_items:
            idle_worker_count = self._executor.count_slots() if self._executor else 0
            max_concurrent_tasks = max(self.max_workers - idle_worker_count, 1)
            yield from run_batched(
                gpu_items, self.context, max_concurrent_tasks, self._local_worker_count
            )

    def close(self) -> None:
        """Shut down the workers. A later batch starts new ones."""
        executor, self._executor = self._executor, None
        if executor is not None:
            executor.close()

    def _build_work_item(
        self, identity: str, task: Task
    ) -> WorkItem[ExperimentContext, TaskResult]:
        function = partial(run_task, task, identity)
        if self.options.cluster is not None:
            function = partial(_run_remote_task, task, identity, task.get_software_versions())
        return WorkItem(
            function=function,
            build_failure=lambda cause: task.build_result(identity, failure=cause, retry=True),
            group=task.group,
            estimated_seconds=task.estimate_seconds(self.context),
        )

    def _get_executor(self) -> Executor[ExperimentContext]:
        if self._executor is not None:
            return self._executor
        if (address := self.options.cluster) is not None:
            from survbench.execution.dask_executor import DaskExecutor

            # A stable name lets a resumed run replace the data that a killed run left behind.
            run_name = compute_hash(self.scratch_directory, self.context.split_hashes[None])
            self._executor = DaskExecutor(
                self.context, address, run_name, limit_process_to_one_thread
            )
            return self._executor
        if (
            len(self._schedule) == 1
            or self._schedule.estimate_remaining_seconds() < WORKER_STARTUP_SECONDS
            or self._local_worker_count == 1
        ):
            return SerialExecutor(self.context)
        from survbench.execution.process_executor import ProcessExecutor

        load_context = build_context_loader(self.context, self.scratch_directory)
        self._executor = ProcessExecutor(load_context, self._local_worker_count)
        return self._executor

    @cached_property
    def _local_worker_count(self) -> int:
        if self.options.workers is None:
            from loky import cpu_count

            return min(cpu_count(), self.max_workers)
        if self.options.workers > self.max_workers:
            logger.warning("--workers is reduced to %d to fit in memory.", self.max_workers)
        return min(self.options.workers, self.max_workers)
