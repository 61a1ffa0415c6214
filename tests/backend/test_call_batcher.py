import itertools
import signal
import threading
import time
from functools import partial

import pytest

from survbench.backend.call_batcher import Call, run_with_batching, submit_calls


class RecordingDoubler:
    def __init__(self):
        self.batches = []

    def __call__(self, numbers):
        self.batches.append(sorted(numbers))
        return [2 * number for number in numbers]


def test_uneven_tasks_get_own_results_in_full_batches():
    double = RecordingDoubler()

    def run_task(number):
        time.sleep(0.01 * (5 - number))
        value = number
        for _ in range(number):
            (value,) = submit_calls([Call(double, value)])
        return number, value

    results = run_with_batching(
        [partial(run_task, k) for k in range(5)], max_active_tasks=5, core_count=2
    )
    assert dict(results) == {0: 0, 1: 2, 2: 8, 3: 24, 4: 64}
    assert double.batches == [[1, 2, 3, 4], [4, 6, 8], [12, 16], [32]]


def test_active_and_running_task_limits():
    double, running, running_counts = RecordingDoubler(), set(), []

    def simulate_work(number):
        running.add(number)
        time.sleep(0.005)
        running_counts.append(len(running))
        running.remove(number)

    def run_task(number):
        simulate_work(number)
        submit_calls([Call(double, number)])
        simulate_work(number)

    assert (
        len(
            list(
                run_with_batching(
                    [partial(run_task, k) for k in range(10)], max_active_tasks=4, core_count=2
                )
            )
        )
        == 10
    )
    assert double.batches == [[0, 1, 2, 3], [4, 5, 6, 7], [8, 9]]
    assert max(running_counts) <= 2


def test_batch_failure_affects_only_its_tasks():
    def raise_memory_error(_):
        raise MemoryError

    def run_task(run_batch):
        try:
            return str(submit_calls([Call(run_batch, 1)]))
        except MemoryError:
            return "failed"

    tasks = [
        partial(run_task, run_batch)
        for run_batch in (raise_memory_error, RecordingDoubler(), raise_memory_error)
    ]
    assert sorted(run_with_batching(tasks, max_active_tasks=3, core_count=1)) == [
        "[2]",
        "failed",
        "failed",
    ]


@pytest.mark.parametrize("interrupt_step", range(0, 40, 4))
def test_sigint_cancels_running_tasks(interrupt_step):
    steps, thread_count = itertools.count(), threading.active_count()

    def run_task():
        for _ in range(5):
            if next(steps) == interrupt_step:
                signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
            sum(range(200_000))
            submit_calls([Call(list, 1)])

    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        list(run_with_batching([run_task] * 16, max_active_tasks=16, core_count=2))
    signal.signal(signal.SIGINT, previous_handler)
    deadline = time.monotonic() + 60
    while threading.active_count() > thread_count:
        assert time.monotonic() < deadline
        time.sleep(0.01)
    assert next(steps) < 80


def test_interrupt_in_batch_joins_threads_and_skips_pending_tasks():
    started, thread_count = [], threading.active_count()

    def raise_interrupt(_):
        raise KeyboardInterrupt

    def run_task():
        started.append(1)
        submit_calls([Call(raise_interrupt, None)])

    with pytest.raises(KeyboardInterrupt):
        list(run_with_batching([run_task] * 9, max_active_tasks=3, core_count=2))
    assert len(started) == 3 and threading.active_count() == thread_count
