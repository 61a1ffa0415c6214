import csv
import re
import socket
from pathlib import Path

import pytest

from scripts.reproduction.__main__ import main
from scripts.reproduction.comparison import compare_with_published
from scripts.reproduction.page import EXPERIMENTS
from scripts.reproduction.workspace import Workspace
from survbench.models.entry import resolve_entry
from survbench.models.registry import load_model_class
from survbench.resources import CONFIG_DIRECTORY
from survbench.store.evaluation import MetricValue

ROOT = Path(__file__).parents[2]


@pytest.fixture
def offline_environment(tmp_path, monkeypatch):
    """Use an empty download cache, and fail the test on any DNS lookup or connection."""
    monkeypatch.setenv("SURVBENCH_DATA", str(tmp_path / "cache"))
    monkeypatch.setattr(
        socket, "getaddrinfo", lambda *_, **__: pytest.fail("unexpected network access")
    )
    monkeypatch.setattr(
        socket.socket, "connect", lambda *_: pytest.fail("unexpected network access")
    )


@pytest.mark.parametrize("quick", [False, True])
def test_paper_configs_are_valid(tmp_path, quick):
    paths = sorted((CONFIG_DIRECTORY / "paper").glob("*.yaml"))
    assert len(paths) >= len(EXPERIMENTS)
    for path in paths:
        experiment = Workspace(tmp_path, quick).load_config(path.stem)
        assert experiment.name == f"paper-{path.stem}"
        assert all(resolve_entry(entry) for entry in experiment.models.values())


@pytest.mark.parametrize("config", ["breast", "brain"])
def test_configs_match_bonato_protocol(tmp_path, config):
    experiment = Workspace(tmp_path).load_config(config)
    assert (len(experiment.models), experiment.splits.repeats) == (12, 50)
    tree_model = resolve_entry(experiment.models["weibull-tree"]).model
    assert (tree_model.trees, tree_model.chains, tree_model.warmup, tree_model.draws) == (
        40,
        1,
        5000,
        5000,
    )


def test_makefile_lists_all_experiments():
    make_targets = re.search(r"EXPERIMENTS := (.*)", (ROOT / "paper.mk").read_text())[1]
    assert make_targets.split() == list(EXPERIMENTS)


def test_run_skips_missing_cohorts_and_resumes(offline_environment, tmp_path, capsys, monkeypatch):
    arguments = ["whas", "brain", "linear", "--quick", "--workers", "1", "--out", str(tmp_path)]
    assert main(arguments) == 0
    assert "Missing data, so not run: whas, brain." in capsys.readouterr().out
    page = (tmp_path / "README.md").read_text()
    assert page.startswith("**This is a smoke run") and page.count("**Missing:**") == 2
    with (tmp_path / "tables" / "linear-c-index.csv").open() as file:
        cox, _, tuned, truth = csv.DictReader(file)
    assert (tuned["Model"], tuned["Published"]) == ("deepsurv-tuned", "0.793")
    assert cox["Published"] == "0.793" and cox["Ours (95%)"] in page
    assert float(cox["Ours (95%)"][:5]) == pytest.approx(float(truth["Ours (95%)"][:5]), abs=0.03)
    assert (tmp_path / "figures" / "linear-figure-1-risk.pdf").stat().st_size > 1000
    for model in ("cox", "deepsurv"):
        monkeypatch.setattr(
            load_model_class(model), "fit", lambda *_: pytest.fail("unexpected refit")
        )
    assert main(arguments) == 0
    assert (tmp_path / "README.md").read_text() == page


@pytest.mark.parametrize("arguments", [["brest"], ["--quick", "--page", "page.md"]])
def test_invalid_arguments_exit_with_code_2(arguments, offline_environment):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)


@pytest.mark.parametrize(
    ("metric", "published", "expected"),
    [
        ("c_index", 0.65, "agrees"),
        ("c_index", 0.75, "miss"),
        ("c_index", 0.55, "better"),
        ("c_index", (0.55, 0.61), "agrees"),
        ("brier", 0.55, "miss"),
        ("brier", 0.75, "better"),
        ("brier", None, ""),
    ],
)
def test_agreement_with_published_value(metric, published, expected):
    metric_value = MetricValue(model="cox", metric=metric, estimate=0.65, low=0.6, high=0.7)
    assert compare_with_published(published, metric_value) == expected
