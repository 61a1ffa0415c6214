"""Every kind of outcome runs, tunes and reports, and unsupported requests fail before any fit."""

import numpy as np
import pandas as pd
import pytest

import survbench
from survbench.report.render import FORMATS

DATASET_KEYS = {
    "competing risks": {
        "event": "cause",
        "event_values": ["relapse"],
        "competing_values": ["death"],
        "censored_values": ["none"],
    },
    "delayed entry": {"entry": "entry"},
    "start-stop rows": {"entry": "entry"},
    "strata": {"strata": ["stage"]},
    "case weights": {"weight": "weight"},
}
SEARCH = {"cox": {"search": {"columns": {"choices": [["marker"], ["age", "marker"]]}}}}


def write_study(workspace, kind, models, dataset=(), **keys):
    table = workspace.simulate_cohort(300)
    rng = np.random.default_rng(1)
    table["months"] += 0.01
    table["weight"] = rng.choice([1.0, 2.5], len(table))
    cause = rng.choice(["relapse", "death"], len(table), p=[0.7, 0.3])
    table["cause"] = np.where(table["died"], cause, "none")
    table["entry"] = rng.uniform(0, 5, len(table)).round(2) * rng.integers(2, size=len(table))
    if kind == "delayed entry":
        table = table[table["entry"] < table["months"]]
    if kind == "start-stop rows":
        midpoint = table["months"] / 2
        first = table.assign(entry=0, months=midpoint, died=0)
        table = pd.concat([first, table.assign(entry=midpoint, marker=table["marker"] + 1)])
    table.to_csv("cohort.csv", index=False)
    dataset = {"features": ["age", "marker"]} | DATASET_KEYS[kind] | dict(dataset)
    return workspace.write_config(models, dataset=dataset, **keys)


@pytest.mark.parametrize("kind", DATASET_KEYS)
def test_tuning_selects_informative_column(workspace, kind):
    study = survbench.tune(write_study(workspace, kind, SEARCH), workers=1)
    assert study.failures.empty
    is_start_stop = kind == "start-stop rows"
    for fit in study.results.split_fits:
        assert fit.trials.metric == ("c_index" if is_start_stop else "brier")
        assert fit.trials.best_settings == {"columns": ["age", "marker"]}
        assert (fit.survival is None) == is_start_stop
        assert (fit.incidence is not None) == (kind == "competing risks")
    assert study.metrics.set_index("metric").loc["c_index", "estimate"] > 0.6
    for format in FORMATS.keys() - {"html"}:
        assert "cox" in survbench.load(study.path).report(format)


@pytest.mark.parametrize("kind", [kind for kind in DATASET_KEYS if kind != "competing risks"])
@pytest.mark.parametrize("command", ["check", "run"])
def test_unsupported_model_is_rejected_with_alternatives(workspace, run_cli, command, kind):
    exit_code, _, stderr = run_cli(command, write_study(workspace, kind, {"cox": {}, "faulty": {}}))
    assert (exit_code, workspace.count_fits()) == (2, 0)
    assert f"models.faulty does not support {kind}" in stderr
    assert "models.cox" not in stderr and "deepsurv" in stderr


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"tune": {"metric": "brier"}}, r"tune\.metric.*start-stop rows.*c_index"),
        ({"scoring": {"times": [10]}}, r"scoring\.times.*start-stop rows.*c_index"),
        ({"dataset": {"treatment": "arm"}}, r"dataset\.treatment.*start-stop rows"),
    ],
)
def test_unsupported_analysis_is_rejected(workspace, keys, expected):
    with pytest.raises(survbench.InputError, match=expected):
        survbench.tune(write_study(workspace, "start-stop rows", SEARCH, **keys), workers=1)
    assert not list(workspace.directory.rglob("*.h5"))


def test_skipped_gene_list_is_announced_before_fitting(workspace, run_cli, monkeypatch, caplog):
    monkeypatch.setattr("survbench.config.selection.MAX_CLINICAL_CANDIDATES", 1)
    assert run_cli("check", write_study(workspace, "strata", {"cox": {}}, selection=True))[0] == 0
    assert "independent genes is omitted, as it does not support strata" in caplog.text
