"""A real Dask scheduler and two workers on the loopback interface."""

import json
import signal
import socket
import subprocess
import sys
import threading
from concurrent.futures import Future
from unittest.mock import MagicMock

import pytest

import survbench
from scripts.validation.interrupt import hash_results
from survbench.errors import InputError
from survbench.execution import dask_executor
from survbench.experiment import task

LOOPBACK_OPTIONS = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def start_cluster(workspace, tmp_path):
    """Yield a function that returns the address, the scheduler and the workers.

    The processes run in a directory without the data.
    """
    processes = []

    def start_process(program, *arguments):
        command = [
            sys.executable,
            "-m",
            f"distributed.cli.dask_{program}",
            *arguments,
            *LOOPBACK_OPTIONS,
        ]
        processes.append(subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.DEVNULL))
        return processes[-1]

    def start_processes(worker_count):
        scheduler_file = tmp_path / "scheduler.json"
        scheduler = start_process("scheduler", "--port", "0", "--scheduler-file", scheduler_file)
        workspace.wait_until(
            lambda: scheduler_file.exists() and scheduler_file.read_text().rstrip().endswith("}")
        )
        address = json.loads(scheduler_file.read_text())["address"]
        options = "--nthreads", "1", "--no-nanny", "--local-directory", tmp_path
        workers = [start_process("worker", address, *options) for _ in range(worker_count)]
        return address, scheduler, workers

    try:
        yield start_processes
    finally:
        for process in processes:
            process.kill()
            process.wait()


def test_cluster_matches_local_run_after_worker_loss(workspace, start_cluster, monkeypatch):
    from distributed import Client

    address, _, workers = start_cluster(worker_count=2)
    config = workspace.write_config({"faulty": {}, "cox": {}, "cox-ridge": {}}, splits={"folds": 6})
    hold_file = workspace.directory / "hold"
    hold_file.touch()

    def kill_worker_during_fit():
        try:
            workspace.wait_until(lambda: workspace.count_fits() >= 4)
            workers[0].kill()
        finally:
            hold_file.unlink()

    with Client(address, set_as_default=False) as client:
        client.wait_for_workers(2)
        killer = threading.Thread(target=kill_worker_during_fit)
        killer.start()
        survbench.run(config, workspace.results_path, cluster=address)
        killer.join()
        (plugins,) = client.run(lambda dask_worker: list(dask_worker.plugins)).values()
    assert not any(name.startswith("survbench") for name in plugins)
    assert {fit.name.split("-")[0] for fit in workspace.fit_log_directory.iterdir()} == {
        str(worker.pid) for worker in workers
    }
    assert workspace.count_fits() > 7
    survbench.run(config, workspace.directory / "local.h5", workers=1)
    assert hash_results(workspace.results_path) == hash_results(workspace.directory / "local.h5")

    local_versions = task.get_numerical_versions() | {"numpy": "0.1"}
    monkeypatch.setattr(task, "get_numerical_versions", lambda: local_versions)
    with pytest.raises(InputError, match="differs from this machine in numpy"):
        survbench.run(config, workspace.directory / "mismatch.h5", cluster=address)


def test_frozen_or_killed_scheduler_raises_input_error(start_cluster, monkeypatch, caplog):
    address, scheduler, _ = start_cluster(worker_count=0)
    monkeypatch.setattr(dask_executor._CLIENT_LOG, "handlers", [caplog.handler])
    first, second = (dask_executor.DaskExecutor(None, address, name, int) for name in "ab")
    future = second.submit(0, str)
    monkeypatch.setattr(dask_executor, "RESPONSE_TIMEOUT_SECONDS", 0.5)
    monkeypatch.setattr(dask_executor, "CLOSE_TIMEOUT_SECONDS", 0.5)
    scheduler.send_signal(signal.SIGSTOP)
    with pytest.raises(InputError, match=r"\(no response\).*resumes"):
        first.count_slots()
    first.close()

    scheduler.kill()
    with pytest.raises(InputError, match="the cluster failed"):
        second.get_result(0, future)
    second.close()
    assert not any(record.exc_info for record in caplog.records)


def test_task_abandoned_by_dask_is_not_resubmitted(workspace, monkeypatch):
    from distributed import KilledWorker

    def submit_killed_task(*_):
        future = Future()
        future.set_exception(KilledWorker("fit", MagicMock(), allowed_failures=3))
        return future

    client = MagicMock(nthreads=lambda: {"worker": 1})
    submit = client.get_executor().submit
    submit.side_effect = submit_killed_task
    monkeypatch.setattr(dask_executor, "Client", lambda *_, **__: client)
    jobs = survbench.run(
        workspace.write_config({"cox": {}}), workspace.results_path, cluster="mock"
    ).results.jobs
    assert submit.call_count == len(jobs)
    assert all("died 4 times" in job.failure and "--workers" not in job.failure for job in jobs)


def test_missing_scheduler_raises_input_error(workspace, monkeypatch):
    monkeypatch.setattr(dask_executor, "CONNECT_TIMEOUT_SECONDS", 0.2)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{unused_socket.getsockname()[1]}"
        with pytest.raises(InputError, match="no Dask scheduler responds"):
            survbench.run(
                workspace.write_config({"cox": {}}), workspace.results_path, cluster=address
            )
