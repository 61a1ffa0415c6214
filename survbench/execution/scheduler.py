"""Assignment of work items to idle workers, and estimation of the remaining time."""

from collections import defaultdict, deque
from collections.abc import Hashable, Iterable

from survbench.execution.protocol import WorkItem


class Schedule[ContextT, ResultT]:
    """Longest group first, with each group kept on one worker while other groups remain.

    A worker that joins a group must trace its code, and compile it unless it is cached. Workers
    therefore start on different groups, and share one only when no other is left.
    """

    def __init__(self) -> None:
        self._queues: dict[Hashable, deque[WorkItem[ContextT, ResultT]]] = defaultdict(deque)
        self._item_seconds: dict[Hashable, float] = {}
        self._group_workers: dict[Hashable, set[int]] = defaultdict(set)

    def add_items(self, items: Iterable[WorkItem[ContextT, ResultT]]) -> None:
        """Queue items, longest first. A group's measured duration is kept."""
        for item in sorted(items, key=lambda item: -item.estimated_seconds):
            self._queues[item.group].append(item)
            self._item_seconds.setdefault(item.group, item.estimated_seconds)

    def __len__(self) -> int:
        return sum(map(len, self._queues.values()))

    def pop_item(self, worker: int) -> WorkItem[ContextT, ResultT]:
        def get_priority(group: Hashable) -> tuple[bool, bool, float]:
            workers = self._group_workers[group]
            queued_seconds = self._item_seconds[group] * len(self._queues[group])
            return worker in workers, not workers, queued_seconds / (1 + len(workers))

        group = max((group for group, queue in self._queues.items() if queue), key=get_priority)
        self._group_workers[group].add(worker)
        return self._queues[group].popleft()

    def requeue_item(self, item: WorkItem[ContextT, ResultT]) -> None:
        self._queues[item.group].appendleft(item)

    def record_duration(self, group: Hashable, seconds: float) -> None:
        """Keep the latest duration as the estimate, since the first includes compilation."""
        self._item_seconds[group] = seconds

    def estimate_remaining_seconds(self, running_groups: Iterable[Hashable] = ()) -> float:
        """Estimate the time for one worker, assuming that running items are half complete."""
        queued_seconds = sum(
            self._item_seconds[group] * len(queue) for group, queue in self._queues.items()
        )
        return queued_seconds + sum(self._item_seconds[group] for group in running_groups) / 2
