"""The GPU code path, run on the CPU."""

import os
from importlib.util import find_spec

import jax
import numpy as np
import pytest

import survbench
from survbench.backend import batching, kernels
from survbench.experiment import gpu, workers

MODELS = {
    "cox": {},
    "deepsurv": {"epochs": 30, "patience": 3, "members": 3, "hidden": [8]},
    "cph-tree": {"trees": 10, "warmup": 200, "draws": 1000, "chains": 2, "keep": 200},
}
SPLITS = {"kind": "shuffle", "repeats": 7}


@pytest.fixture
def enable_fake_gpu(monkeypatch):
    """Yield a function that enables the GPU path and returns the list of recorded batch sizes."""
    run_batch, batch_sizes = batching._BatchRunner._run_batch, []

    def record_batch_size(self, calls):
        batch_sizes.append(len(calls))
        return run_batch(self, calls)

    def enable_gpu_path():
        jax.clear_caches()
        monkeypatch.setattr(kernels, "get_device", lambda: jax.devices("cpu")[0])
        monkeypatch.setattr(workers, "check_gpu", lambda: None)
        monkeypatch.setattr(batching, "MAX_BATCH_SIZE", 16)
        monkeypatch.setattr(batching._BatchRunner, "_run_batch", record_batch_size)
        return batch_sizes

    yield enable_gpu_path
    jax.clear_caches()


def run_and_get_risks(workspace, name, device="gpu", models=MODELS):
    results_file = survbench.run(
        workspace.write_config(models, splits=SPLITS, device=device),
        workspace.directory / name,
        workers=1,
    )
    assert results_file.failures.empty
    fits = results_file.results.split_fits
    return {
        model: np.concatenate([fit.risk for fit in fits if fit.model == model]) for model in models
    }


def test_batched_fit_matches_serial_fit(workspace, monkeypatch, enable_fake_gpu):
    serial = run_and_get_risks(workspace, "cpu.h5", "auto")
    batch_sizes = enable_fake_gpu()
    batched = run_and_get_risks(workspace, "gpu.h5")
    # Eight fits of each model: 24 networks, and 8 initial states and 16 chains in two segments.
    assert batch_sizes == [16, 8, 8, 16, 16]
    assert np.array_equal(batched["cox"], serial["cox"])
    np.testing.assert_allclose(batched["deepsurv"], serial["deepsurv"], atol=1e-3)
    assert np.corrcoef(batched["cph-tree"], serial["cph-tree"])[0, 1] > 0.99

    monkeypatch.setattr(gpu, "MAX_CONCURRENT_TASKS", 5)
    limited = run_and_get_risks(workspace, "fewer.h5")
    assert batch_sizes[5:] == [15, 9, 5, 10, 10, 3, 6, 6]
    assert all(np.array_equal(limited[model], batched[model]) for model in MODELS)


def test_batched_trials_diverge_independently(workspace, enable_fake_gpu):
    batch_sizes = enable_fake_gpu()
    search = {"learning_rate": {"choices": [0.01, 1e6]}, "dropout": {"low": 0, "high": 0.5}}
    settings = MODELS["deepsurv"] | {"members": 1, "optimizer": "sgd", "search": search}
    config = workspace.write_config(
        {"deepsurv": settings}, splits={"kind": "shuffle", "repeats": 1}, device="gpu"
    )
    results_file = survbench.tune(config, out=workspace.results_path, trials=8, workers=1)
    assert results_file.failures.empty and max(batch_sizes) > 1
    diverged = results_file.trials["settings"].map(
        lambda trial_settings: trial_settings["learning_rate"] == 1e6
    )
    assert diverged.any() and not diverged.all()
    assert (results_file.trials["objective"].isna() == diverged).all()


@pytest.mark.skipif(find_spec("jax_plugins") is not None, reason="a plugin is installed")
def test_missing_gpu_is_refused_before_fitting(workspace):
    with pytest.raises(survbench.InputError, match="`device` is `gpu`, but no GPU plug-in"):
        survbench.run(workspace.write_config(["deepsurv"], device="gpu"), workspace.results_path)


def test_gpu_initialisation_failure_gives_clear_error(workspace):
    (workspace.directory / "jax_plugins").mkdir()
    environment = os.environ | {"JAX_PLATFORMS": "absent"}
    process = workspace.run_python(
        "-m",
        "survbench",
        "run",
        workspace.write_config(["deepsurv"], device="gpu"),
        env=environment,
    )
    assert process.returncode == 2
    assert "`device: cpu`" in process.stderr and "Traceback" not in process.stderr
