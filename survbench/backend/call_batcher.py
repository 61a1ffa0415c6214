"""Synchronise concurrent tasks so that their calls can run in batches.

Each task is ordinary blocking code in its own thread. When all active tasks are blocked in
`submit_calls`, the coordinating thread runs their calls and the tasks resume.
"""

import threading
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, ThreadPoolExecutor
from concurrent.futures import wait as wait_for
from queue import SimpleQueue
from typing import Any, NamedTuple


class Call(NamedTuple):
    run_batch: Callable[[list[Any]], list[Any]]
    """Returns one result per argument. Calls with equal `run_batch` form one batch."""
    argument: Any


class _Request(NamedTuple):
    calls: Sequence[Call]
    results: Future[list[Any]]


class _TaskGroup(NamedTuple):
    """State shared by the tasks of one `run_with_batching` call."""

    events: SimpleQueue[_Request | Future[Any]]
    """A task's request, or its future once it has finished."""
    core_semaphore: threading.Semaphore
    stop: Future[None]
    """Set when the coordinating thread stops serving requests, for example after Ctrl-C."""

    def run_task[Result](self, task: Callable[[], Result]) -> Result:
        _thread_state.group = self
        with self.core_semaphore:
            self._raise_if_stopped()
            return task()

    def wait_for_results(self, calls: Sequence[Call]) -> list[Future[Any]]:
        request = _Request(calls, Future())
        self.events.put(request)
        self.core_semaphore.release()
        futures: list[Future[Any]] = [request.results, self.stop]
        wait_for(futures, return_when=FIRST_COMPLETED)
        self.core_semaphore.acquire()
        self._raise_if_stopped()
        return request.results.result()

    def _raise_if_stopped(self) -> None:
        if self.stop.done():
            raise CancelledError


_thread_state = threading.local()


def submit_calls(calls: Sequence[Call]) -> list[Any]:
    """Block until `calls` have run, and return their results.

    Outside `run_with_batching` they run immediately, batched only with each other.
    """
    results = (
        _thread_state.group.wait_for_results(calls)
        if hasattr(_thread_state, "group")
        else _run_batches(calls)
    )
    return [result.result() for result in results]


def run_with_batching[Result](
    tasks: Iterable[Callable[[], Result]], max_active_tasks: int, core_count: int
) -> Generator[Result]:
    """Yield task results in completion order.

    At most `max_active_tasks` are started and unfinished, and at most `core_count` run at once.
    """
    pending_tasks, active_count = deque(tasks), 0
    group = _TaskGroup(SimpleQueue(), threading.Semaphore(core_count), Future())
    requests: list[_Request] = []
    with ThreadPoolExecutor(max_active_tasks) as pool:
        try:
            while pending_tasks or active_count:
                while pending_tasks and active_count < max_active_tasks:
                    future = pool.submit(group.run_task, pending_tasks.popleft())
                    future.add_done_callback(group.events.put)
                    active_count += 1
                if len(requests) == active_count:
                    _resolve_requests(requests)
                    requests.clear()
                if isinstance(event := group.events.get(), _Request):
                    requests.append(event)
                else:
                    active_count -= 1
                    yield event.result()
        finally:
            group.stop.set_result(None)


def _run_batches(calls: Sequence[Call]) -> list[Future[Any]]:
    """Run `calls` grouped by `run_batch`. An exception is set only on its own batch's futures."""
    results: list[Future[Any]] = [Future() for _ in calls]
    batches = defaultdict(list)
    for index, call in enumerate(calls):
        batches[call.run_batch].append(index)
    for run_batch, indices in batches.items():
        try:
            values = run_batch([calls[index].argument for index in indices])
        except Exception as error:
            for index in indices:
                results[index].set_exception(error)
        else:
            for index, value in zip(indices, values, strict=True):
                results[index].set_result(value)
    return results


def _resolve_requests(requests: Sequence[_Request]) -> None:
    results = iter(_run_batches([call for request in requests for call in request.calls]))
    for request in requests:
        request.results.set_result([next(results) for _ in request.calls])
