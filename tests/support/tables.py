from itertools import pairwise

import numpy as np
import pandas as pd
import pytest

from survbench.config.loader import load_experiment
from survbench.ingest.study import load_experiment_data


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    row_count = 120
    return pd.DataFrame(
        {
            "patient": [f"{7 * i:04d}" for i in rng.permutation(row_count)],
            "âge": rng.integers(30, 80, row_count),
            "mg/dL": rng.normal(2000, 500, row_count).round(2),
            "site": rng.choice(["Zürich", "São Paulo", "None"], row_count),
            "time": rng.exponential(20, row_count).round(2),
            "event": rng.integers(0, 2, row_count),
        }
    )


@pytest.fixture
def load_data(tmp_path):
    """Return a loader for a DataFrame, file bytes or a path; `options` go under `dataset:`."""

    def load(source, splits=None, seed=0, **options):
        path = tmp_path / "cohort.csv"
        if isinstance(source, pd.DataFrame):
            source.to_csv(path, index=False)
        elif isinstance(source, bytes):
            path.write_bytes(source)
        else:
            path = source
        dataset = {"path": path, "time": "time", "event": "event", "id": "patient"} | options
        config = {"dataset": dataset, "splits": splits, "seed": seed, "models": ["cox"]}
        return load_experiment_data(load_experiment(config))

    return load


def replace_cell(frame, row, column, value):
    frame = frame.astype({column: object})
    frame.loc[row, column] = value
    return frame


def build_intervals(frame, cuts=(5, 15)):
    """Divide each patient's follow-up at `cuts` into start-stop rows, with a column `entry`."""
    edges = [0, *cuts, np.inf]
    parts = (
        frame.assign(
            entry=start, time=frame.time.clip(upper=stop), event=frame.event * (frame.time <= stop)
        )[frame.time > start]
        for start, stop in pairwise(edges)
    )
    return pd.concat(parts).sort_index(kind="stable").reset_index(drop=True)
