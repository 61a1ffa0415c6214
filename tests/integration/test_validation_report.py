"""Subgroups, thresholds and the miscalibration alert, through the command line."""

import json

import numpy as np


def test_subgroups_include_excluded_columns_and_centres(workspace, run_cli):
    table = workspace.simulate_cohort(400).assign(site=np.arange(400) % 2)
    table.to_csv("cohort.csv", index=False)
    dataset = {"exclude": ["stage"], "strata": ["site"]}
    config = workspace.write_config({"cox": {}}, dataset=dataset, scoring={"subgroups": ["stage"]})
    assert run_cli("run", config, "--out", "out.h5", "--workers", 1)[0] == 0
    rows = json.loads(run_cli("report", "out.h5", "--format", "json")[1])["subgroups"]
    counts = {(row["column"], row["level"]): row["patients"] for row in rows}
    expected = {("stage", level): count for level, count in table["stage"].value_counts().items()}
    assert counts == expected | {("site", "0"): 200, ("site", "1"): 200}
    assert all(row["low"] < row["estimate"] < row["high"] for row in rows)


def test_unknown_subgroup_column_is_refused(workspace, run_cli):
    config = workspace.write_config({"cox": {}}, scoring={"subgroups": ["stagge"]})
    code, _, message = run_cli("check", config)
    assert code == 2 and "scoring.subgroups" in message and "`stage`" in message


def test_external_validation_reports_miscalibration_at_last_follow_up(workspace, run_cli):
    config = workspace.write_config({"cox": {}}, scoring={"times": [10], "thresholds": [0.3]})
    assert run_cli("run", config, "--out", "out.h5", "--workers", 1)[0] == 0
    table = workspace.simulate_cohort(600, seed=1)
    months = 3 * table["months"]
    table = table.assign(patient="new" + table["patient"], months=months.clip(upper=10))
    table.assign(died=table["died"] * (months <= 10)).to_csv("new.csv", index=False)
    code, output, _ = run_cli("predict", "out.h5", "new.csv", "--score", "--out", "new_risks.csv")
    assert code == 0 and "cox is miscalibrated at time 10" in output
    assert all(text in output for text in ("overestimates risk", "ICI", "IPA", "treat-all", "30%"))
