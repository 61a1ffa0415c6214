from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from survbench.config.loader import load_experiment
from survbench.experiment.context import build_context, compute_shared_capacity
from survbench.ingest.study import load_experiment_data


@pytest.mark.parametrize(
    ("split_count", "train_size", "final_size", "expected"),
    [
        (5, 1523, 1904, 1904),
        (50, 1269, 1904, 1269),
        (5, 160_000, 200_000, 160_000),
        (1, 90, 90, 90),
    ],
)
def test_final_fit_shares_capacity_if_padding_is_cheap(
    split_count, train_size, final_size, expected
):
    splits = [SimpleNamespace(train=np.arange(size)) for size in (train_size, final_size)]
    assert compute_shared_capacity([splits[0]] * split_count, splits[1]) == expected


@pytest.mark.parametrize(
    "change",
    [
        {"status": np.arange(150) % 3},
        {"entry": np.full(150, -1.0)},
        {"stratum": np.arange(150) % 2},
        {"weight": np.full(150, 2.0)},
        {"competing_causes": ("death",)},
        {"is_start_stop": True},
    ],
    ids=lambda change: next(iter(change)),
)
def test_split_hashes_cover_every_outcome_field(workspace, change):
    experiment = load_experiment(workspace.write_config({"cox": {}}))
    data = load_experiment_data(experiment)
    cohort = replace(data.cohort, outcome=replace(data.cohort.outcome, **change))
    original, changed = (build_context(experiment, d) for d in (data, replace(data, cohort=cohort)))
    assert not {*original.split_hashes.values()} & {*changed.split_hashes.values()}


@pytest.mark.parametrize("late_part", ["train", "test"])
def test_start_time_follows_entry_of_both_parts_of_predefined_split(workspace, late_part):
    rng = np.random.default_rng(0)
    split = np.tile(["train", "test"], 1000)
    entry = rng.uniform(0, 2, 2000) + 3 * (split == late_part)
    columns = {"patient": np.arange(2000), "age": rng.normal(size=2000), "split": split}
    outcome = {
        "entry": entry,
        "months": entry + rng.exponential(5, 2000),
        "died": rng.random(2000) < 0.8,
    }
    pd.DataFrame(columns | outcome).to_csv("cohort.csv", index=False)
    path = workspace.write_config(
        {"cox": {}}, dataset={"entry": "entry"}, splits={"kind": "column"}
    )
    data = load_experiment_data(experiment := load_experiment(path))
    context = build_context(experiment, data)
    assert 3 < context.start_time == data.description.start_time < 3.2
    assert context.times[0] > context.start_time
