"""The loop that submits a schedule's items to an executor's idle workers."""

from collections import Counter
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait

from survbench.execution.protocol import Executor, TimedResult, WorkerDiedError, WorkItem
from survbench.execution.scheduler import Schedule

MAX_ATTEMPTS = 3
"""Worker deaths during one item after which the item is recorded as failed."""
POLL_INTERVAL_SECONDS = 2
"""The interval between checks for workers that have joined a cluster."""


def dispatch_items[ContextT, ResultT: TimedResult](
    schedule: Schedule[ContextT, ResultT], executor: Executor[ContextT]
) -> Iterator[tuple[ResultT, float]]:
    """Yield each item's result as it completes, with the estimated remaining seconds."""
    running: dict[Future[ResultT], tuple[int, WorkItem[ContextT, ResultT]]] = {}
    death_counts: Counter[WorkItem[ContextT, ResultT]] = Counter()
    while schedule or running:
        busy_workers = {worker for worker, _ in running.values()}
        for worker in range(executor.count_slots()):
            if schedule and worker not in busy_workers:
                item = schedule.pop_item(worker)
                running[executor.submit(worker, item.function)] = worker, item
        running_count = len(running)
        for future in wait(running, POLL_INTERVAL_SECONDS, FIRST_COMPLETED).done:
            worker, item = running.pop(future)
            try:
                result = executor.get_result(worker, future)
            except WorkerDiedError as error:
                death_counts[item] += error.death_count
                if death_counts[item] < MAX_ATTEMPTS:
                    schedule.requeue_item(item)
                    continue
                result = item.build_failure(
                    f"its worker process died {death_counts[item]} times, usually "
                    f"because it ran out of memory. {error.hint}"
                )
            if result.failure is None:
                schedule.record_duration(item.group, result.seconds)
            running_groups = (item.group for _, item in running.values())
            yield result, schedule.estimate_remaining_seconds(running_groups) / running_count
