"""The Dask executor. Tasks and results are sent over the network; no shared disk is needed."""

import asyncio
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any

from distributed import Client, KilledWorker, WorkerPlugin, get_worker

from survbench.errors import InputError
from survbench.execution.protocol import WorkerDiedError

logger = logging.getLogger(__name__)
_CLIENT_LOG = logging.getLogger("distributed.client")

CONNECT_TIMEOUT_SECONDS = 10
RESPONSE_TIMEOUT_SECONDS = 60
"""A scheduler that leaves a request unanswered for this long has failed."""
CLOSE_TIMEOUT_SECONDS = 3


def _start_call[R](function: Callable[[], R]) -> Future[R]:
    """Call in a daemon thread, since most of the client's methods have no timeout."""
    future: Future[R] = Future()

    def set_result() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=set_result, daemon=True).start()
    return future


class _ContextPlugin(WorkerPlugin):
    """Sends the context once to each worker, including workers that join later."""

    def __init__(self, context: Any, initialize: Callable[[], None]) -> None:
        self.context, self._initialize = context, initialize

    def setup(self, worker: Any) -> None:
        self._initialize()


def _call_in_worker[R](function: Callable[[Any], R], plugin_name: str) -> R:
    worker: Any = get_worker()
    try:
        return function(worker.plugins[plugin_name].context)
    except InputError as error:
        raise InputError(f"the worker at {worker.address} {error}") from None


class DaskExecutor[ContextT]:
    """Dask assigns tasks to workers, and resubmits the tasks of a worker that died."""

    def __init__(
        self, context: ContextT, address: str, run_name: str, initialize: Callable[[], None]
    ) -> None:
        """`initialize` runs once in each worker."""
        self._address = address
        self._plugin_name = f"survbench-{run_name}"
        try:
            self._client = Client(address, timeout=CONNECT_TIMEOUT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(
                f"--cluster {address}: no Dask scheduler responds ({error}). "
                "Use the address that `dask scheduler` prints, such as tcp://HOST:8786."
            ) from error
        _CLIENT_LOG.addFilter(self._has_no_traceback)
        self._executor = self._client.get_executor(pure=False)
        plugin = _ContextPlugin(context, initialize)
        try:
            upload = _start_call(lambda: self._client.register_plugin(plugin, self._plugin_name))
            # A large cohort may take any time to send, as long as the scheduler responds.
            while not wait([upload], CONNECT_TIMEOUT_SECONDS).done:
                self.count_slots()
            with self._translate_errors():
                upload.result()
            if self.count_slots() == 1:
                logger.warning("The cluster at %s has no worker yet. Waiting for one.", address)
        except BaseException:
            self.close()
            raise

    def count_slots(self) -> int:
        """Return the thread count plus one, so a task is queued when a worker frees up or joins."""
        with self._translate_errors():
            thread_counts = _start_call(self._client.nthreads).result(RESPONSE_TIMEOUT_SECONDS)
            return sum(thread_counts.values()) + 1

    def submit[R](self, worker: int, function: Callable[[ContextT], R]) -> Future[R]:
        with self._translate_errors():
            return self._executor.submit(_call_in_worker, function, self._plugin_name)

    def get_result[R](self, worker: int, future: Future[R]) -> R:
        with self._translate_errors():
            return future.result()

    def close(self) -> None:
        """Return within seconds, even if the scheduler does not respond."""
        for step in (self._release_workers, self._client.close):
            wait([_start_call(step)], CLOSE_TIMEOUT_SECONDS)
        _CLIENT_LOG.removeFilter(self._has_no_traceback)

    def _has_no_traceback(self, record: logging.LogRecord) -> bool:
        """Drop the client's tracebacks of a lost connection, which an `InputError` reports."""
        return not record.exc_info

    def _release_workers(self) -> None:
        if self._client.status == "running":
            self._executor.shutdown(wait=False)
            self._client.unregister_worker_plugin(self._plugin_name)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        """Translate cluster errors. A failed fit is recorded in its result and never raised."""
        try:
            yield
        except KilledWorker as error:
            hint = "Increase the memory of the cluster's workers, and run again."
            raise WorkerDiedError(error.allowed_failures + 1, hint) from error
        except InputError as error:
            raise InputError(f"--cluster {self._address}: {error}") from error
        except (Exception, asyncio.CancelledError) as error:
            cause = "no response" if isinstance(error, TimeoutError) else repr(error)
            raise InputError(
                f"--cluster {self._address}: the cluster failed ({cause}). Check that the "
                "scheduler is up, and that it and the workers have survbench installed. Finished "
                "jobs are saved, and the same command resumes."
            ) from error
