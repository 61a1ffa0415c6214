"""The executor for local worker processes, which are spawned and never forked."""

import os
import signal
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any

from loky import BrokenProcessPool, ProcessPoolExecutor

from survbench.execution.protocol import WorkerDiedError
from survbench.execution.worker_lifetime import exit_with_parent

_WORKER_ENVIRONMENT = {
    # loky treats 300 MB of growth as a leak and restarts the worker. Importing JAX exceeds that.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e18",
    "NUMBA_NUM_THREADS": "1",
    # Only the calling process may hold GPU memory.
    "JAX_PLATFORMS": "cpu",
}

_context_loaders: list[Callable[[], Any]] = []
"""In a worker: the function that loads its context."""


def _set_context_loader(load_context: Callable[[], Any]) -> None:
    _context_loaders.append(load_context)


@cache
def _load_context() -> Any:
    """Load the context during the first call, so that an error propagates to the user."""
    return _context_loaders[0]()


def _call_in_worker[R](function: Callable[[Any], R]) -> R:
    return function(_load_context())


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Block SIGINT. Children inherit the mask, so Ctrl-C during startup prints no traceback."""
    if not hasattr(signal, "pthread_sigmask"):
        yield
        return
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


class ProcessExecutor[ContextT]:
    """Each worker has its own pool, so that a worker's death fails only its own call."""

    def __init__(self, load_context: Callable[[], ContextT], worker_count: int) -> None:
        self._load_context = load_context
        self._worker_count = worker_count
        self._pools: dict[int, ProcessPoolExecutor] = {}

    def count_slots(self) -> int:
        return self._worker_count

    def submit[R](self, worker: int, function: Callable[[ContextT], R]) -> Future[R]:
        try:
            if worker not in self._pools:
                self._start_worker(worker)
            return self._pools[worker].submit(_call_in_worker, function)
        except BrokenProcessPool as error:
            future: Future[R] = Future()
            future.set_exception(error)
            return future

    def get_result[R](self, worker: int, future: Future[R]) -> R:
        try:
            return future.result()
        except BrokenProcessPool as error:
            self._pools.pop(worker).shutdown(kill_workers=True)
            raise WorkerDiedError(1, "Run again with fewer --workers.") from error

    def close(self) -> None:
        while self._pools:
            self._pools.popitem()[1].shutdown(kill_workers=True)

    def _start_worker(self, worker: int) -> None:
        with _block_sigint():
            pool = self._pools[worker] = ProcessPoolExecutor(
                1, initializer=exit_with_parent, initargs=(os.getpid(),), env=_WORKER_ENVIRONMENT
            )
            pool.submit(_set_context_loader, self._load_context)
