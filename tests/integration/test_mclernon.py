"""The external validation table of McLernon et al. (2023), from one config."""

import json
from pathlib import Path

import pytest

import survbench

CONFIG_PATH = Path(__file__).parent / "mclernon" / "study.yaml"
PUBLISHED = {
    "c_index": ("0.652", "0.675"),
    "uno_c": ("0.635", "0.657"),
    "auc": ("0.677", "0.701"),
    "calibration_slope": ("1.056", "1.144"),
    "brier": ("0.225", "0.217"),
    "observed_expected": ("1.017", "0.994"),
    "ici": ("0.03", "0.02"),
    "ipa": ("0.101", "0.130"),
    "net_benefit": ("0.362", "0.359"),
}
"""By metric: the values of `basic` and `with-pgr`, to their published digits."""


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    output_path = tmp_path_factory.mktemp("mclernon") / "results.h5"
    return json.loads(survbench.run(CONFIG_PATH, out=output_path, workers=1).report("json"))


@pytest.mark.parametrize("metric", PUBLISHED)
def test_metric_matches_published_table(report, metric):
    rows = {
        (row["model"], row.get("metric", "net_benefit")): row
        for table in (
            "metrics",
            "horizons",
            "net_benefit",
        )  # horizon values replace integrated ones
        for row in report[table]
    }
    for model, expected in zip(("basic", "with-pgr"), PUBLISHED[metric], strict=True):
        row = rows[model, metric]
        assert f"{row['estimate']:.{len(expected) - 2}f}" == expected
        assert row["low"] < row["estimate"] < row["high"]


def test_default_policies_have_requested_threshold(report):
    rows = {row["model"]: row for row in report["net_benefit"]}
    assert {row["threshold"] for row in report["net_benefit"]} == {0.23}
    assert rows["treat-none"]["estimate"] == 0
    # The basic model predicts at least 23% for every patient of this node-positive cohort.
    assert rows["treat-all"]["estimate"] == pytest.approx(rows["basic"]["estimate"])
