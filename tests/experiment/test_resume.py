import json
import shutil

import numpy as np
import pytest

import survbench
from scripts.validation.interrupt import hash_results
from survbench.errors import InputError
from survbench.experiment import context, hashing
from survbench.models import entry
from survbench.store.file import read_results
from survbench.store.partial import count_missing_jobs

TASK_COUNT = 4
"""Tasks per model: three folds and the final fit."""


def run_models(workspace, models, out=None, **overrides):
    return survbench.run(
        workspace.write_config(models, **overrides), out or workspace.results_path, workers=1
    )


def get_held_out_risks(results_file, model):
    return results_file.held_out(model)["risk"].to_numpy()


def test_rerun_fits_nothing_and_does_not_rewrite_file(workspace):
    run_models(workspace, {"faulty": {}})
    modified_time = workspace.results_path.stat().st_mtime_ns
    run_models(workspace, {"faulty": {}})
    assert workspace.count_fits() == TASK_COUNT
    assert workspace.results_path.stat().st_mtime_ns == modified_time


def test_added_model_reuses_results_from_copied_file(workspace):
    before = run_models(workspace, {"faulty": {}})
    copy = shutil.copy(workspace.results_path, workspace.directory / "copy.h5")
    after = run_models(workspace, {"cox": {}, "faulty": {}}, copy)
    assert workspace.count_fits() == TASK_COUNT
    assert after.models == ["cox", "faulty"]
    np.testing.assert_array_equal(
        get_held_out_risks(after, "faulty"), get_held_out_risks(before, "faulty")
    )
    assert not list(workspace.directory.glob("*.earlier"))


def test_label_and_explicit_default_do_not_change_identity(workspace):
    run_models(workspace, {"faulty": {}})
    results_file = run_models(workspace, {"mine": {"type": "faulty", "delay_seconds": 0}})
    assert workspace.count_fits() == TASK_COUNT
    assert {job.model for job in results_file.results.jobs} == {"mine"}


def test_saved_results_are_not_shared_between_files(workspace):
    run_models(workspace, {"faulty": {}})
    run_models(workspace, {"faulty": {}}, workspace.directory / "other.h5")
    assert workspace.count_fits() == 2 * TASK_COUNT


@pytest.mark.parametrize("change", ["cell", "setting", "preprocessing", "seed", "splits", "role"])
def test_changed_input_invalidates_saved_results(workspace, change):
    run_models(workspace, {"faulty": {}})
    if change == "cell":
        workspace.table.loc[7, "marker"] += 0.001
        workspace.table.to_csv(workspace.directory / "cohort.csv", index=False)
    settings = {"setting": {"delay_seconds": 1e-6}, "preprocessing": {"screen": 2}}.get(change, {})
    overrides = {
        "seed": {"seed": 1},
        "splits": {"splits": {"kind": "shuffle", "repeats": 3}},
        "role": {"dataset": {"clinical": ["age"]}},
    }
    run_models(workspace, {"faulty": settings}, **overrides.get(change, {}))
    final_fit_is_unchanged = change == "splits"
    assert workspace.count_fits() == 2 * TASK_COUNT - final_fit_is_unchanged


@pytest.mark.parametrize("component", ["fitting code", "numpy"])
def test_software_change_refits_with_same_seeds(workspace, monkeypatch, component):
    before = run_models(workspace, {"faulty": {}})
    upgraded = hashing.get_numerical_versions() | {component: "other"}
    monkeypatch.setattr(context, "get_numerical_versions", lambda: upgraded)
    after = run_models(workspace, {"faulty": {}})
    assert workspace.count_fits() == 2 * TASK_COUNT
    np.testing.assert_array_equal(
        get_held_out_risks(after, "faulty"), get_held_out_risks(before, "faulty")
    )


def test_results_depend_on_seed_but_not_names_or_other_models(workspace):
    first = run_models(workspace, {"faulty": {}})
    shutil.copy(workspace.directory / "cohort.csv", workspace.directory / "moved.csv")
    overrides = {"name": "renamed", "dataset": {"path": "moved.csv"}}
    second = run_models(
        workspace, {"cox": {}, "x": {"type": "faulty"}}, workspace.directory / "b.h5", **overrides
    )
    np.testing.assert_array_equal(
        get_held_out_risks(second, "x"), get_held_out_risks(first, "faulty")
    )
    reseeded = run_models(workspace, {"faulty": {}}, workspace.directory / "c.h5", seed=1)
    assert (
        reseeded.predict(workspace.table)["risk"] != first.predict(workspace.table)["risk"]
    ).all()


def test_model_edit_archives_results_and_revert_reuses_them(workspace, caplog):
    run_models(workspace, {"faulty": {}})
    original = hash_results(workspace.results_path)
    run_models(workspace, {"faulty": {"screen": 2}})
    (archive_path,) = workspace.directory.glob("out.h5.earlier/*.h5")
    assert str(archive_path) in caplog.text
    assert hash_results(archive_path) == original
    run_models(workspace, {"faulty": {}})
    assert workspace.count_fits() == 2 * TASK_COUNT
    assert hash_results(workspace.results_path) == original


def test_fixed_split_scores_stored_model_with_one_fit(workspace):
    table = workspace.table.assign(split=["train", "valid", "test"] * 50)
    table.to_csv(workspace.directory / "cohort.csv", index=False)
    results_file = run_models(workspace, {"faulty": {}}, splits={"column": "split"})
    assert workspace.count_fits() == 1
    np.testing.assert_allclose(
        results_file.predict(table[2::3])["risk"], get_held_out_risks(results_file, "faulty")
    )


def test_symlink_and_permissions_are_preserved(workspace):
    run_models(workspace, {"cox": {}})
    workspace.results_path.chmod(0o600)
    (link := workspace.directory / "link.h5").symlink_to(workspace.results_path)
    run_models(workspace, {"weibull": {}}, link)
    assert link.is_symlink() and survbench.load(workspace.results_path).models == ["weibull"]
    for results_file in (workspace.results_path, *workspace.directory.glob("*.earlier/*.h5")):
        assert results_file.stat().st_mode & 0o777 == 0o600


def test_file_of_other_experiment_is_rejected_unmodified(workspace):
    run_models(workspace, {"cox": {}})
    before = workspace.results_path.read_bytes()
    workspace.simulate_cohort(seed=1).to_csv(workspace.directory / "other.csv", index=False)
    with pytest.raises(InputError, match="different experiment, `study`"):
        run_models(workspace, {"cox": {}}, name="other", dataset={"path": "other.csv"})
    assert workspace.results_path.read_bytes() == before


def test_non_results_file_is_rejected_repeatedly(workspace):
    before = (workspace.directory / "cohort.csv").read_bytes()
    for _ in range(2):
        with pytest.raises(InputError, match="not modified"):
            run_models(workspace, {"cox": {}}, workspace.directory / "cohort.csv")
    assert (workspace.directory / "cohort.csv").read_bytes() == before


def test_corrupt_results_file_is_archived_and_rebuilt(workspace):
    run_models(workspace, {"faulty": {}})
    expected = hash_results(workspace.results_path)
    workspace.results_path.write_bytes(workspace.results_path.read_bytes()[:5000])
    run_models(workspace, {"faulty": {}})
    assert hash_results(workspace.results_path) == expected
    assert len(list(workspace.directory.glob("out.h5.earlier/*damaged.h5"))) == 1


def test_only_corrupt_job_is_refitted(workspace, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("survbench.experiment.run.ensure_evaluation", lambda _: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            run_models(workspace, {"faulty": {}})
    job = next(path for path in workspace.directory.glob("out.h5.jobs/*.h5") if path.stem != "plan")
    job.write_bytes(job.read_bytes()[:-40])
    assert count_missing_jobs(survbench.load(workspace.results_path).results) == 1
    run_models(workspace, {"faulty": {}})
    assert workspace.count_fits() == TASK_COUNT + 1
    assert not list(workspace.directory.glob("out.h5.jobs/*.h5"))


@pytest.mark.parametrize(("fault", "cause"), [("diverge", "diverged"), ("nan", "not all finite")])
def test_failed_fit_is_recorded_and_run_continues(workspace, run_cli, fault, cause):
    config = workspace.write_config({"faulty": {"fault": fault}, "cox": {}})
    for _ in range(2):
        exit_code, report, _ = run_cli(
            "run", config, "--out", workspace.results_path, "--workers", 1
        )
        assert (exit_code, workspace.count_fits()) == (1, TASK_COUNT)
    assert cause in " ".join(report.split())
    jobs = read_results(workspace.results_path).jobs
    assert all((job.failure is None) == (job.model == "cox") for job in jobs)
    exit_code, _, message = run_cli(
        "predict", workspace.results_path, "cohort.csv", "--model", "faulty"
    )
    assert exit_code == 2 and cause in message


def test_comparisons_use_splits_completed_by_both_models(workspace):
    results_file = run_models(
        workspace, {"cox": {}, "faulty": {"fault": "sometimes"}}, splits={"folds": 8}
    )
    completed_count = sum(
        fit.model == "faulty" and not fit.failure for fit in results_file.results.split_fits
    )
    assert 0 < completed_count < 8
    assert json.loads(results_file.report("json"))["comparisons"][0]["splits"] == completed_count


def test_transient_failure_is_retried(workspace, monkeypatch):
    monkeypatch.setenv("FAULT", "memory")
    assert set(run_models(workspace, {"faulty": {}}).failures["failure"]) == {"MemoryError"}
    monkeypatch.delenv("FAULT")
    assert run_models(workspace, {"faulty": {}}).failures.empty
    assert not list(workspace.directory.glob("*.earlier"))


def test_wrapped_keyboard_interrupt_stops_run_without_failure(workspace, run_cli):
    config = workspace.write_config({"faulty": {"fault": "interrupt"}})
    exit_code, _, message = run_cli("run", config, "--out", workspace.results_path, "--workers", 1)
    assert (exit_code, workspace.count_fits()) == (130, 1) and "resumes" in message
    assert count_missing_jobs(survbench.load(workspace.results_path).results) == TASK_COUNT


def test_unexpected_exception_keeps_traceback(workspace):
    run_models(
        workspace, {"faulty": {"fault": "bug"}, "expected": {"type": "faulty", "fault": "diverge"}}
    )
    failures = survbench.load(workspace.results_path).failures.groupby("model").first()
    assert failures.loc["faulty", "failure"].startswith("IndexError")
    assert "slopes = slopes[len(slopes)]" in failures.loc["faulty", "traceback"]
    assert failures["traceback"].isna()["expected"]


def test_unserialisable_fit_fails_alone(workspace):
    run_models(workspace, {"faulty": {"fault": "unserialisable"}, "cox": {}})
    (failure,) = survbench.load(workspace.results_path).failures.itertuples()
    assert (failure.model, failure.fit) == ("faulty", "final")
    assert "traces.loss has dtype datetime64" in failure.failure


@pytest.mark.parametrize("command", ["run", "tune"])
def test_predict_rejects_model_superseded_by_interrupted_run(
    workspace, run_cli, monkeypatch, command
):
    search = {"search": {"delay_seconds": {"choices": [0, 1e-6]}}}
    config = workspace.write_config({"faulty": search})
    arguments = command, config, "--out", workspace.results_path, "--workers", 1
    assert run_cli(*arguments)[0] == 0
    workspace.simulate_cohort(seed=1).to_csv("cohort.csv", index=False)
    monkeypatch.setenv("FAULT", "interrupt")
    assert run_cli(*arguments)[0] == 130
    exit_code, stdout, stderr = run_cli("predict", workspace.results_path, "cohort.csv")
    assert (exit_code, stdout) == (2, "") and "earlier data" in stderr
    monkeypatch.delenv("FAULT")
    assert run_cli(*arguments)[0] == 0
    assert run_cli("predict", workspace.results_path, "cohort.csv")[0] == 0


def test_predict_warns_after_interrupted_run_with_changed_settings(workspace, caplog):
    run_models(workspace, {"faulty": {}})
    with pytest.raises(KeyboardInterrupt):
        run_models(workspace, {"faulty": {"fault": "interrupt"}})
    assert len(survbench.load(workspace.results_path).predict(workspace.table)) == 150
    assert "previous run's models" in caplog.text


def test_model_settings_are_validated_once(workspace, monkeypatch):
    validated_types, validate_config = [], entry.validate_config

    def record_validation(model_class, *arguments):
        validated_types.append(model_class.__name__)
        return validate_config(model_class, *arguments)

    monkeypatch.setattr(entry, "validate_config", record_validation)
    run_models(workspace, {"cox": {}, "weibull": {}})
    assert validated_types == ["Cox", "Weibull"]
