import math

import pytest

import survbench
from survbench.evaluation.sample_size import compute_max_r2, compute_required_sizes


def test_sizes_match_pmsampsize_and_meet_each_criterion():
    """The R package pmsampsize requires 4,286 patients for these inputs."""
    sizes = compute_required_sizes(25, 0.051, rate=0.065, mean_follow_up=2.07, horizon=2)
    assert sizes["shrinkage"] == 4286
    assert compute_max_r2(0.065 * 2.07) == pytest.approx(0.555, abs=1e-3)
    shrinkage = 0.051 / (0.051 + 0.05 * 0.555)
    assert 1 + 25 / (sizes["optimism"] * math.log(1 - 0.051 / shrinkage)) == pytest.approx(
        shrinkage, abs=1e-3
    )
    low_rate = 0.065 - 1.96 * math.sqrt(0.065 / (2.07 * sizes["overall_risk"]))
    assert math.exp(-2 * low_rate) - math.exp(-2 * 0.065) == pytest.approx(0.05, abs=2e-4)


def test_parameters_are_counted_before_screening(workspace):
    config = workspace.write_config({"cox": {"screen": 1}, "kaplan-meier": {}})
    file = survbench.run(config, workspace.results_path, workers=1)
    table = file.sample_size
    assert set(table["model"]) == {"cox"}
    assert set(table["parameters"]) == {5} and set(table["available"]) == {150}
    assert "Riley" in file.report("markdown")
    assert file.importance["column"][0] == "age" and file.importance["importance"][0] > 0.1
