"""The serial executor, which runs in the calling process and has no startup cost."""

from collections.abc import Callable
from concurrent.futures import Future


class SerialExecutor[ContextT]:
    def __init__(self, context: ContextT) -> None:
        self._context = context

    def count_slots(self) -> int:
        return 1

    def submit[R](self, worker: int, function: Callable[[ContextT], R]) -> Future[R]:
        future: Future[R] = Future()
        future.set_result(function(self._context))
        return future

    def get_result[R](self, worker: int, future: Future[R]) -> R:
        return future.result()

    def close(self) -> None:
        pass
