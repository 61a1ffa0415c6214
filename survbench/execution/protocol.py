"""The executor interface: indexed workers that each apply one function at a time to a context."""

from collections.abc import Callable, Hashable
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Protocol


class TimedResult(Protocol):
    @property
    def seconds(self) -> float: ...

    @property
    def failure(self) -> str | None: ...


@dataclass(frozen=True, eq=False)
class WorkItem[ContextT, ResultT]:
    function: Callable[[ContextT], ResultT]
    """Must be picklable. It receives the context that the executor sent to the worker."""
    build_failure: Callable[[str], ResultT]
    """Builds the result from the cause, if the item's workers keep dying."""
    group: Hashable
    """Items in one group have similar durations and run the same compiled code."""
    estimated_seconds: float


class WorkerDiedError(Exception):
    """A worker died during a call. The executor has replaced it."""

    def __init__(self, death_count: int, hint: str) -> None:
        """`death_count` exceeds 1 if the executor has already retried the call itself."""
        super().__init__(death_count, hint)
        self.death_count, self.hint = death_count, hint


class Executor[ContextT](Protocol):
    def count_slots(self) -> int:
        """Return the number of calls that can currently run concurrently."""

    def submit[R](self, worker: int, function: Callable[[ContextT], R]) -> Future[R]:
        """Start `function(context)` on the idle worker with index `worker`."""

    def get_result[R](self, worker: int, future: Future[R]) -> R:
        """Return the result of a completed call, or raise `WorkerDiedError`."""

    def close(self) -> None:
        """Stop all running calls and release the workers."""
