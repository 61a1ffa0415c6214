import os
import shutil
import subprocess
import sys
import time
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from survbench import cli

TEST_DIRECTORY = Path(__file__).parent
EXAMPLE_DIRECTORY = TEST_DIRECTORY.parents[1] / "examples" / "exponential"


def simulate_cohort(row_count=150, seed=0):
    """Simulate a trial: age raises the hazard, and arm B lowers it only if `marker` is positive."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "patient": [f"{k:04d}" for k in rng.permutation(row_count)],
            "age": rng.normal(60, 10, row_count).round(2),
            "marker": rng.normal(size=row_count).round(3),
            "stage": rng.choice(["I", "II", "III"], row_count),
            "arm": rng.choice(["A", "B"], row_count),
        }
    )
    log_hazard = 0.1 * (table["age"] - 60) - (table["arm"] == "B") * table["marker"]
    event_time, censoring_time = (
        rng.exponential(20 * np.exp(-log_hazard)),
        rng.uniform(10, 60, row_count),
    )
    months = np.minimum(event_time, censoring_time).round(2)
    return table.assign(months=months, died=(event_time < censoring_time).astype(int))


class Workspace:
    """A directory with a simulated cohort, and helpers that run survbench in it."""

    simulate_cohort = staticmethod(simulate_cohort)

    def __init__(self, directory):
        self.directory = directory
        self.table = simulate_cohort()
        self.table.to_csv(directory / "cohort.csv", index=False)
        self.results_path = directory / "out.h5"
        self.fit_log_directory = directory / "fits"
        self.fit_log_directory.mkdir()

    def write_config(self, models, file="study.yaml", dataset=(), **raw_config):
        dataset = {"path": "cohort.csv", "time": "months", "event": "died", "id": "patient"} | dict(
            dataset
        )
        raw_config = {"name": "study", "dataset": dataset, "splits": {"folds": 3}} | raw_config
        path = self.directory / file
        path.write_text(
            yaml.safe_dump({"selection": False} | raw_config | {"models": models}, sort_keys=False)
        )
        return path

    def count_fits(self):
        """Return the number of fits that `FaultyModel` has started."""
        return len(list(self.fit_log_directory.iterdir()))

    def run_python(self, *arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(
            command, cwd=self.directory, capture_output=True, text=True, **options
        )

    @staticmethod
    def wait_until(condition):
        deadline = time.monotonic() + 300
        while not condition():
            assert time.monotonic() < deadline, "timed out after 300 s waiting for condition"
            time.sleep(0.02)


@pytest.fixture(scope="session", autouse=True)
def plugin_directory(tmp_path_factory):
    """Install the example package and `FaultyModel` in a temporary site directory."""
    site_directory = tmp_path_factory.mktemp("site")
    shutil.copy(EXAMPLE_DIRECTORY / "survbench_exponential.py", site_directory)
    shutil.copy(TEST_DIRECTORY / "faulty_model.py", site_directory)
    project = tomllib.loads((EXAMPLE_DIRECTORY / "pyproject.toml").read_text())["project"]
    entry_points = project["entry-points"]["survbench.models"] | {
        "faulty": "faulty_model:FaultyModel"
    }
    dist_info = site_directory / "outside_models-1.dist-info"
    dist_info.mkdir()
    (dist_info / "METADATA").write_text("Metadata-Version: 2.1\nName: outside-models\nVersion: 1\n")
    lines = (f"{name} = {target}\n" for name, target in entry_points.items())
    (dist_info / "entry_points.txt").write_text("[survbench.models]\n" + "".join(lines))
    return site_directory


@pytest.fixture(scope="module", autouse=True)
def install_plugins(plugin_directory):
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(plugin_directory)
        patch.setenv("PYTHONPATH", str(plugin_directory), prepend=os.pathsep)
        yield


@pytest.fixture(scope="session")
def make_workspace(tmp_path_factory):
    return lambda: Workspace(tmp_path_factory.mktemp("workspace"))


@pytest.fixture
def workspace(make_workspace, monkeypatch):
    workspace = make_workspace()
    monkeypatch.chdir(workspace.directory)
    monkeypatch.setenv("FIT_LOG", str(workspace.fit_log_directory))
    return workspace


@pytest.fixture
def run_cli(capsys, monkeypatch):
    """Return a function that runs the CLI in-process and returns (exit code, stdout, stderr)."""
    monkeypatch.setattr(cli.gc, "set_threshold", lambda _: None)
    monkeypatch.setattr(cli.gc, "freeze", lambda: None)

    def invoke_cli(*arguments):
        monkeypatch.setattr(sys, "argv", ["survbench", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            cli.main()
        return exit_info.value.code, *capsys.readouterr()

    return invoke_cli
