import os
import stat

import pytest

import survbench
from survbench.experiment import workers

COMPILE_EVENT = "/jax/core/compile/backend_compile_duration"
SMALL_MODELS = {
    "deepsurv": {"epochs": 3, "members": 2, "hidden": [7]},
    "aft-tree": {"trees": 3, "warmup": 10, "draws": 10, "chains": 1},
}

CACHE_SCRIPT = """
from survbench.backend.environment import use_compilation_cache
with use_compilation_cache():
    import jax
    hits = []
    jax.monitoring.register_event_listener(lambda event, **_: hits.append(event))
    print(jax.jit(lambda x: 2 * x)(21), "/jax/compilation_cache/cache_hits" in hits)
"""


@pytest.mark.parametrize("model", SMALL_MODELS)
def test_uneven_splits_and_final_fit_compile_once(workspace, monkeypatch, model):
    import jax

    # Mixing four-row and one-row patients gives training sets of many sizes.
    patients = [f"p{k if k > 80 else k // 4}" for k in range(len(workspace.table))]
    workspace.table.assign(patient=patients).to_csv(workspace.directory / "cohort.csv", index=False)
    compilation_counts, run_task = [], workers.run_task

    def start_count_and_run(*arguments):
        compilation_counts.append(0)
        return run_task(*arguments)

    def count_compilation(event, *_, **__):
        compilation_counts[-1] += event == COMPILE_EVENT

    monkeypatch.setattr(workers, "run_task", start_count_and_run)
    jax.monitoring.register_event_duration_secs_listener(count_compilation)
    try:
        config = workspace.write_config(
            {model: SMALL_MODELS[model]},
            dataset={"repeated_ids": "cluster"},
            splits={"kind": "shuffle", "repeats": 50},
        )
        results_file = survbench.run(config, workspace.results_path, workers=1)
    finally:
        jax.monitoring.unregister_event_duration_listener(count_compilation)
    assert results_file.failures.empty
    assert len({len(split.train) for split in results_file.results.splits}) > 3
    assert compilation_counts[0] > 0 and compilation_counts[1:] == [0] * 50


def test_compilation_cache_is_private_and_replaces_corrupt_entry(workspace):
    environment = {name: value for name, value in os.environ.items() if "JAX_" not in name}
    environment |= {
        "XDG_CACHE_HOME": str(workspace.directory / "cache"),
        "HOME": str(workspace.directory),
    }

    def run_cache_script():
        process = workspace.run_python("-c", CACHE_SCRIPT, env=environment)
        assert process.stderr == ""
        return process.stdout.split()

    assert run_cache_script() == ["42", "False"]
    (entry,) = workspace.directory.rglob("compiled/jit*")
    assert stat.S_IMODE(entry.parent.stat().st_mode) == 0o700
    entry.write_bytes(entry.read_bytes()[:100])
    assert run_cache_script() == ["42", "False"]
    assert run_cache_script() == ["42", "True"]
