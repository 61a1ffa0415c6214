"""Batched fits on a GPU. One process runs them all, so processes do not compete for its memory."""

import time
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial

from survbench.backend.call_batcher import run_with_batching
from survbench.backend.environment import use_compilation_cache
from survbench.execution.protocol import WorkItem
from survbench.experiment.context import ExperimentContext
from survbench.store.results import TaskResult

MAX_CONCURRENT_TASKS = 64
"""With four chains per task, this many tasks fill the largest batch."""


def run_batched(
    items: Sequence[WorkItem[ExperimentContext, TaskResult]],
    context: ExperimentContext,
    max_concurrent_tasks: int,
    core_count: int,
) -> Generator[tuple[TaskResult, float]]:
    """Yield each task's result as it completes, with the estimated remaining seconds.

    `max_concurrent_tasks` is the number of tasks that fit in memory.
    """
    calls_by_group = defaultdict(list)
    for item in items:
        calls_by_group[item.group].append(partial(item.function, context))
    max_active_tasks = min(max_concurrent_tasks, MAX_CONCURRENT_TASKS)
    start, completed_count = time.perf_counter(), 0
    # Each task also sets the warning filters, and threads may restore them in any order.
    with use_compilation_cache():
        for calls in calls_by_group.values():
            with closing(run_with_batching(calls, max_active_tasks, core_count)) as results:
                for result in results:
                    completed_count += 1
                    elapsed_seconds = time.perf_counter() - start
                    yield result, elapsed_seconds * (len(items) / completed_count - 1)
