"""Run 5-fold Cox, DeepSurv and RSF with bootstrap intervals for C, using the peer libraries."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torchtuples
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index
from pycox_network import build_network
from sklearn.model_selection import StratifiedKFold
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

table = pd.read_csv(Path(sys.argv[1]) / "cohort.csv")
time, event = table.time.to_numpy("float32"), table.event.to_numpy("float32")
raw_x = table.drop(columns=["time", "event"]).to_numpy("float32")
risks = {name: np.empty(len(table)) for name in ("cox", "deepsurv", "rsf")}
folds = list(StratifiedKFold(5, shuffle=True, random_state=0).split(raw_x, event))
rng = np.random.default_rng(0)

for train, test in folds:
    x = (raw_x - raw_x[train].mean(axis=0)) / raw_x[train].std(axis=0)
    cox = CoxPHFitter().fit(table.iloc[train], "time", "event")
    risks["cox"][test] = cox.predict_log_partial_hazard(table.iloc[test])

    validation, fit_indices = np.split(rng.permutation(train), [len(train) // 5])
    model = build_network(x.shape[1], dropout=0.1, learning_rate=0.01, weight_decay=0.01)
    early_stopping = torchtuples.cb.EarlyStopping(patience=20, file_path=f"{sys.argv[1]}/best.pt")
    validation_data = (x[validation], (time[validation], event[validation]))
    model.fit(
        x[fit_indices],
        (time[fit_indices], event[fit_indices]),
        len(fit_indices),
        500,
        [early_stopping],
        False,
        val_data=validation_data,
    )
    risks["deepsurv"][test] = model.predict(x[test])[:, 0]

    forest = RandomSurvivalForest(100, min_samples_leaf=15, n_jobs=-1, random_state=0)
    risks["rsf"][test] = forest.fit(x[train], Surv.from_arrays(event[train], time[train])).predict(
        x[test]
    )

estimates = []
for name, risk in risks.items():
    estimates.append(
        np.mean([concordance_index(time[test], -risk[test], event[test]) for _, test in folds])
    )
    resamples = rng.integers(len(time), size=(1000, len(time)))
    replicates = [
        concordance_index(time[indices], -risk[indices], event[indices]) for indices in resamples
    ]
    print(name, estimates[-1], np.quantile(replicates, [0.025, 0.975]))
print(json.dumps({"accuracy": np.mean(estimates)}))
