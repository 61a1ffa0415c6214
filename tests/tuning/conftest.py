import numpy as np
import pandas as pd
import pytest


@pytest.fixture
def table():
    """A cohort in which two of twelve columns affect the hazard."""
    rng = np.random.default_rng(0)
    x = rng.normal(size=(180, 12)).round(3)
    event_time, censoring_time = rng.exponential(np.exp(x[:, 1] - x[:, 0])), rng.exponential(3, 180)
    columns = pd.DataFrame(x).add_prefix("x")
    return columns.assign(
        time=np.minimum(event_time, censoring_time), event=(event_time < censoring_time).astype(int)
    )


@pytest.fixture
def make_config(table, tmp_path, monkeypatch):
    """Return a config factory, and change to a temporary working directory."""
    monkeypatch.chdir(tmp_path)

    def build_config(models, data=table, **overrides):
        data.to_csv("cohort.csv", index=False)
        dataset = {"path": "cohort.csv", "time": "time", "event": "event"}
        base = {"name": "study", "dataset": dataset, "splits": {"folds": 2}, "selection": False}
        return base | overrides | {"models": models}

    return build_config
