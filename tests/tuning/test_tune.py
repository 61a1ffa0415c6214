"""End-to-end searches. Most use ridge Cox with a fixed penalty, which fits in milliseconds."""

from pathlib import Path

import numpy as np
import pytest

import survbench
from survbench.tuning.trial import TrialTask
from tests.support.warning_messages import format_notes

RANGES = {"penalty": {"low": 1e-3, "high": 10, "log": True}, "screen": {"low": 1, "high": 12}}
RIDGE = {"cox-ridge": {"search": RANGES}}


def run_tuning(config, out="tuned.h5", trials=20, workers=1):
    return survbench.tune(config, out=out, trials=trials, workers=workers).results


def get_searches(results):
    fits = (*results.split_fits, *results.final_fits)
    return [fit.trials for fit in fits if fit.trials]


def assert_same_results(first, second):
    assert get_searches(first) == get_searches(second)
    for first_fit, second_fit in zip(first.split_fits, second.split_fits, strict=True):
        np.testing.assert_array_equal(first_fit.risk, second_fit.risk)


@pytest.fixture
def computed_trials(monkeypatch):
    """Record the trial tasks that are computed, not reused. Set `limit` to interrupt the search."""

    class TrialLog(list):
        limit = None

    log, compute_fields = TrialLog(), TrialTask.compute_fields

    def record_compute(task, context):
        if len(log) == log.limit:
            raise KeyboardInterrupt
        log.append(task)
        return compute_fields(task, context)

    monkeypatch.setattr(TrialTask, "compute_fields", record_compute)
    return log


def test_searches_are_per_split_and_prune_poor_trials(make_config):
    results = run_tuning(make_config(RIDGE | {"cox": {}}))
    all_searches = get_searches(results)
    assert len(all_searches) == 3
    assert len({search.trials[0].objective for search in all_searches}) == 3
    for search in all_searches:
        complete = [trial for trial in search.trials if trial.status == "complete"]
        pruned = [trial for trial in search.trials if trial.status == "pruned"]
        assert len(complete) + len(pruned) == 20
        assert search.trials[search.best] == min(complete, key=lambda trial: trial.objective)
        assert search.best_settings["screen"] >= 2
        assert pruned
        assert all(trial.number >= 8 and len(trial.fold_objectives) < 3 for trial in pruned)


def test_search_is_independent_of_test_rows(make_config, table):
    table["fold"] = np.arange(len(table)) % 2
    splits = {"kind": "column", "column": "fold"}
    first = run_tuning(
        make_config(RIDGE, table, splits=splits, tune={"metric": "brier"}), "first.h5"
    )
    test_rows = first.splits[0].test
    table.loc[test_rows, "time"] = 3 * table["time"].to_numpy()[test_rows[::-1]]
    table.loc[test_rows, "event"] = table["event"].to_numpy()[test_rows[::-1]]
    second = run_tuning(
        make_config(RIDGE, table, splits=splits, tune={"metric": "brier"}), "second.h5"
    )
    assert get_searches(first)[0] == get_searches(second)[0]
    np.testing.assert_array_equal(first.split_fits[0].risk, second.split_fits[0].risk)
    assert get_searches(first)[1] != get_searches(second)[1]


def test_resumed_or_extended_search_matches_uninterrupted(make_config, computed_trials):
    config = make_config(RIDGE)
    uninterrupted, expected_count = run_tuning(config, "uninterrupted.h5"), len(computed_trials)
    computed_trials.clear()
    run_tuning(config, trials=5)
    computed_trials.limit = 37
    with pytest.raises(KeyboardInterrupt):
        run_tuning(config)
    computed_trials.limit = None
    assert_same_results(run_tuning(config), uninterrupted)
    assert_same_results(run_tuning(config), uninterrupted)
    assert len(computed_trials) == expected_count


def test_diverged_trials_are_skipped_for_any_worker_count(make_config):
    search = {"learning_rate": {"low": 1e-5, "high": 1e4, "log": True}}
    config = make_config({"deepsurv": {"members": 1, "learning_rate": 0.01, "search": search}})
    serial, parallel = (run_tuning(config, f"{n}.h5", trials=12, workers=n) for n in (1, 2))
    assert_same_results(serial, parallel)
    assert not any(job.failure for job in serial.jobs)
    trials = [trial for search in get_searches(serial) for trial in search.trials]
    failed = [trial for trial in trials if trial.status == "failed"]
    assert all(
        "diverged" in trial.failure and trial.settings["learning_rate"] > 0.1 for trial in failed
    )
    assert any(f"{len(failed)} of 36 trials failed" in note for note in format_notes(serial))


def test_fit_fails_if_all_trials_fail(make_config):
    results = run_tuning(
        make_config({"deepsurv": {"search": {"learning_rate": {"choices": [1e6, 1e7]}}}})
    )
    assert all("diverged" in job.failure for job in results.jobs)
    assert any("every trial failed" in note for note in format_notes(results))


def test_best_config_reproduces_final_fit_and_warns_on_same_data(make_config, table):
    search = survbench.tune(make_config(RIDGE), trials=8, workers=1)
    best_config = Path("results/study-tuned.best.yaml")
    rerun = survbench.run(best_config, workers=1)
    assert rerun.path != search.path
    np.testing.assert_array_equal(rerun.predict(table)["risk"], search.predict(table)["risk"])
    assert "optimistic" in rerun.report()
    assert "optimistic" not in search.report()
    make_config(RIDGE, table.assign(time=table["time"].to_numpy()[::-1]))
    assert "optimistic" not in survbench.run(best_config, "other.h5", workers=1).report()


@pytest.mark.parametrize(("metric", "sign"), [("c_index", 1), ("brier", -1)])
def test_random_search_applies_gap_penalty(make_config, metric, sign):
    tune = {"sampler": "random", "metric": metric, "gap_penalty": 0.5, "folds": 1}
    trials = []
    for search in get_searches(run_tuning(make_config(RIDGE, tune=tune), trials=10)):
        assert sign * search.trials[search.best].objective == max(
            sign * trial.objective for trial in search.trials
        )
        trials += search.trials
    gaps = np.array([max(0, sign * (trial.training - trial.validation)) for trial in trials])
    assert gaps.max() > 0.01
    np.testing.assert_allclose(
        [sign * (trial.validation - trial.objective) for trial in trials], gaps / 2
    )


@pytest.mark.parametrize("metric", ["c_index", "uno_c", "r2", "auc"])
def test_all_metrics_select_both_informative_columns(make_config, metric):
    models = {"cox": {"search": {"screen": {"choices": [1, 2]}}}}
    assert get_searches(run_tuning(make_config(models, tune={"metric": metric})))[
        -1
    ].best_settings == {"screen": 2}


def test_fixed_split_is_tuned_once_on_validation_rows(make_config, table, computed_trials):
    table["split"] = np.tile(["train", "train", "valid", "test"], 45)
    split_search, final_search = get_searches(
        run_tuning(
            make_config(RIDGE, table, splits={"kind": "column"}, tune={"metric": "c_index"}),
            trials=6,
        )
    )
    assert split_search == final_search
    assert len(computed_trials) == 6
    fit = survbench.run(
        make_config({"cox-ridge": final_search.best_settings}, table, splits={"kind": "column"})
    )
    scores = fit.validate(table[table["split"] == "valid"]).query("time.isna()").set_index("metric")
    assert final_search.trials[final_search.best].validation == pytest.approx(
        scores.loc["c_index", "estimate"]
    )


def test_searched_screen_allows_more_genes_than_patients(make_config, table):
    genes = np.random.default_rng(1).normal(size=(len(table), 200))
    wide_table = table.join(type(table)(genes).add_prefix("g"))
    final_search = get_searches(
        run_tuning(make_config({"cox": {"search": {"screen": {"choices": [2, 200]}}}}, wide_table))
    )[-1]
    assert [trial.status for trial in final_search.trials] == ["complete", "failed"]


def test_unknown_metric_and_empty_search_are_reported(make_config):
    with pytest.raises(survbench.InputError, match="Did you mean `c_index`"):
        run_tuning(make_config(RIDGE, tune={"metric": "cindex"}))
    assert any(
        "Nothing was tuned" in note for note in format_notes(run_tuning(make_config({"cox": {}})))
    )
