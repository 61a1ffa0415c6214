import numpy as np
import pandas as pd
import pytest

from survbench.config.loader import load_experiment
from survbench.experiment.run import run_experiment

MCMC_SETTINGS = {"trees": 10, "chains": 2, "warmup": 100, "draws": 100}


@pytest.fixture(scope="session")
def results(tmp_path_factory):
    """Results of a trial with special characters in names, two id columns and dropped rows."""
    directory, rng, row_count = tmp_path_factory.mktemp("figures"), np.random.default_rng(0), 240
    gene, age, arm = (
        rng.normal(size=row_count),
        rng.normal(60, 10, row_count),
        rng.integers(2, size=row_count),
    )
    site = rng.choice(["<b>north</b>", "$\\frac{$", "_south & 5%"], row_count)
    risk = 1.2 * gene + 0.05 * (age - 60) + (site == "<b>north</b>") - 0.5 * arm
    time, censoring = rng.exponential(30 * np.exp(-risk)), rng.exponential(80, row_count)
    table = pd.DataFrame(
        {
            "patient": [f"MRN-{7000 + row}" for row in range(row_count)],
            "surname": [f"Surname{row // 3}x" for row in range(row_count)],
            "months": np.where(
                np.arange(row_count) < 3, np.nan, np.minimum(time, censoring).round(2)
            ),
            "died": (time <= censoring).astype(int),
            "<script>alert(1)</script>": gene,
            "cost $_{ in $": rng.normal(20_000, 10, row_count),
            "年齢": np.where(rng.random(row_count) < 0.1, np.nan, age.round()),
            "site": site,
            "arm": np.array(["<i>placebo</i>", "drug $5$"])[arm],
        }
    )
    table.to_csv(directory / "trial.csv", index=False)
    dataset = {"path": str(directory / "trial.csv"), "time": "months", "event": "died"}
    dataset |= {"id": "patient", "treatment": "arm", "clinical": ["年齢", "site"]}
    config = {
        "name": "trial <u>one",
        "dataset": dataset | {"time_unit": "months"},
        "splits": {"kind": "kfold", "folds": 3},
        "selection": MCMC_SETTINGS,
        "models": {
            "cox": {},
            "../$^$ <em>": {"type": "weibull", "screen": 1},
            "aft-tree": MCMC_SETTINGS,
            "kaplan-meier": {},
        },
    }
    return run_experiment(load_experiment(config), directory / "trial.h5", workers=1)
