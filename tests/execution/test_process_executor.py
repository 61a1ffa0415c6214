"""Tests with real processes: workers, signals, a full disk, and concurrent runs."""

import json

import numpy as np
import pytest

import survbench
from scripts.validation.interrupt import STOP_METHODS, RunProcess, hash_results, stop_and_resume
from survbench.config.loader import load_experiment
from survbench.errors import InputError
from survbench.experiment.session import open_session
from survbench.experiment.workers import ExecutionOptions

MODELS = {"faulty": {"delay_seconds": 0.1}, "cox": {}}
TASK_COUNT = 4


def run_uninterrupted(workspace, config):
    survbench.run(config, workspace.directory / "uninterrupted.h5", workers=1)
    for fit in workspace.fit_log_directory.iterdir():
        fit.unlink()
    return hash_results(workspace.directory / "uninterrupted.h5")


def start_blocked_run(workspace, config, workers):
    """Start a run that completes at most two `FaultyModel` fits and blocks in later ones."""
    (workspace.directory / "hold").touch()
    run = RunProcess(config, workspace.results_path, "--workers", str(workers))
    workspace.wait_until(lambda: workspace.count_fits() > 2 or run.process.poll() is not None)
    return run


def test_randomly_interrupted_runs_resume_identically(workspace):
    survbench.run(workspace.write_config({"cox": {}}), workspace.directory / "earlier.h5")
    config = workspace.write_config(MODELS, splits={"repeats": 8})
    expected = run_uninterrupted(workspace, config)
    delays = np.random.default_rng(0).uniform(0.5, 2.5, 5)
    stops = list(zip((*STOP_METHODS[:2], *STOP_METHODS), delays, strict=True))
    assert stop_and_resume(
        config, workspace.directory / "earlier.h5", expected, workspace.results_path, stops
    )


@pytest.mark.parametrize(("stop_method", "exit_code"), [("SIGKILL", -9), ("Ctrl-C", 130)])
def test_busy_workers_exit_with_parent(workspace, stop_method, exit_code):
    config = workspace.write_config(MODELS, splits={"folds": 6})
    expected = run_uninterrupted(workspace, config)
    run = start_blocked_run(workspace, config, workers=2)
    workspace.wait_until(lambda: workspace.count_fits() == 4)
    assert len(run.list_workers()) == 2
    run.stop_run(stop_method)
    assert run.wait_for_exit() == exit_code
    assert "Traceback" not in run.stderr
    saved_count = sum(
        job.model == "faulty" for job in survbench.load(workspace.results_path).results.jobs
    )
    (workspace.directory / "hold").unlink()
    survbench.run(config, workspace.results_path, workers=1)
    assert workspace.count_fits() == 4 + 7 - saved_count
    assert hash_results(workspace.results_path) == expected


def test_repeated_worker_death_is_recorded_as_failure(workspace, monkeypatch):
    monkeypatch.setattr("survbench.experiment.workers.WORKER_STARTUP_SECONDS", 0)
    monkeypatch.setattr("survbench.execution.dispatch.MAX_ATTEMPTS", 2)
    models = {"faulty": {"fault": "die"}, "cox": {}}
    config = workspace.write_config(models, splits={"kind": "shuffle", "repeats": 1})
    results_file = survbench.run(config, workspace.results_path, workers=2)
    assert set(results_file.failures["model"]) == {"faulty"}
    assert "worker process died" in results_file.failures["failure"][0]


def test_concurrent_report_is_partial_and_second_run_waits(workspace, run_cli):
    config = workspace.write_config({"faulty": {}})
    expected = run_uninterrupted(workspace, config)
    first = start_blocked_run(workspace, config, workers=1)
    second = RunProcess(config, workspace.results_path, "--workers", "1")
    try:
        exit_code, stdout, _ = run_cli("report", workspace.results_path, "--format", "json")
        assert exit_code == 0 and json.loads(stdout)["partial"]
        assert "partial" in run_cli("report", workspace.results_path)[1].lower()
        workspace.wait_until(
            lambda: "Another run" in second.stderr or second.process.poll() is not None
        )
    finally:
        (workspace.directory / "hold").unlink()
        exit_codes = first.wait_for_exit(), second.wait_for_exit()
    assert exit_codes == (0, 0)
    assert workspace.count_fits() == TASK_COUNT
    assert hash_results(workspace.results_path) == expected
    assert not json.loads(run_cli("report", workspace.results_path, "--format", "json")[1])[
        "partial"
    ]


def test_full_disk_preserves_results(workspace):
    survbench.run(workspace.write_config({"cox": {}}), workspace.results_path)
    previous_bytes = workspace.results_path.read_bytes()
    config = workspace.write_config({"cox": {}, "faulty": {}})
    expected = run_uninterrupted(workspace, config)

    # The file size limit admits each job file, but not the larger results file.
    set_limit = (
        f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, [{len(previous_bytes)}] * 2)"
    )
    program = f"{set_limit}; from survbench.cli import main; main()"
    process = workspace.run_python(
        "-c", program, "run", config, "--out", workspace.results_path, "--workers", 1
    )
    assert process.returncode == 1
    assert "cannot be written" in process.stderr and "Traceback" not in process.stderr
    assert workspace.results_path.read_bytes() == previous_bytes
    assert "was interrupted" in " ".join(survbench.load(workspace.results_path).warnings["warning"])
    survbench.run(config, workspace.results_path, workers=1)
    assert workspace.count_fits() == TASK_COUNT
    assert hash_results(workspace.results_path) == expected


def test_large_matrix_is_memory_mapped_and_cleaned_up(workspace, monkeypatch):
    monkeypatch.setattr("survbench.experiment.session.LARGE_MATRIX_BYTES", 0)
    with open_session(
        load_experiment(workspace.write_config({"cox": {}})),
        workspace.results_path,
        ExecutionOptions(),
    ) as session:
        mapped = session.context.cohort.x
        assert isinstance(mapped.base, np.memmap)
        assert session.context.get_training_cohort(None).x is mapped
    assert not list(workspace.directory.rglob("*.npy"))


def test_missing_matrix_error_propagates_from_worker(workspace, monkeypatch):
    monkeypatch.setattr("survbench.experiment.workers.WORKER_STARTUP_SECONDS", 0)
    monkeypatch.setattr("survbench.experiment.matrix_file.np.save", lambda *_: None)
    with pytest.raises(InputError, match="No such file"):
        survbench.run(workspace.write_config(["cox"]), workspace.results_path, workers=2)


def test_script_runs_without_main_guard(workspace):
    config = workspace.write_config({"faulty": {"delay_seconds": 0.3}})
    script = workspace.directory / "script.py"
    script.write_text(
        f"import os, survbench\nprint(os.getpid())\nsurvbench.run({str(config)!r}, workers=2)\n"
    )
    process = workspace.run_python(script)
    assert process.returncode == 0, process.stderr
    (parent_pid,) = process.stdout.split()
    worker_pids = {fit.name.split("-")[0] for fit in workspace.fit_log_directory.iterdir()}
    assert len(worker_pids) == 2 and parent_pid not in worker_pids
    assert (workspace.directory / "results" / "study.h5").is_file()
