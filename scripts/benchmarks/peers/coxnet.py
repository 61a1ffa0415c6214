"""Time cross-validated Coxnet (scikit-survival). Arguments: data directory, path name."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from sklearn.model_selection import StratifiedKFold
from sksurv.linear_model import CoxnetSurvivalAnalysis
from sksurv.metrics import concordance_index_censored
from sksurv.util import Surv

PATH_SETTINGS = {
    "lasso": {"l1_ratio": 1.0, "n_alphas": 16, "alpha_min_ratio": 0.25},
    # Coxnet requires l1_ratio > 0, so a near-zero value approximates ridge.
    "ridge": {"l1_ratio": 1e-6, "alphas": np.geomspace(200, 2, 12)},
    "default-lasso": {"l1_ratio": 1.0},
    # The default path starts at a penalty proportional to 1 / l1_ratio; glmnet uses 0.001.
    "default-ridge": {"l1_ratio": 1e-3},
}


def read_data(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1)
    return table[:, 2:], Surv.from_arrays(table[:, 1] > 0, table[:, 0])


def compute_c_index(outcome, risk):
    return concordance_index_censored(outcome["event"], outcome["time"], risk)[0]


def main(data_directory, penalty):
    (x, y), (test_x, test_y) = (
        read_data(data_directory / "train.csv"),
        read_data(data_directory / "test.csv"),
    )
    start = time.perf_counter()
    x, test_x = ((table - x.mean(axis=0)) / x.std(axis=0) for table in (x, test_x))
    fit = CoxnetSurvivalAnalysis(**PATH_SETTINGS[penalty]).fit(x, y)
    scores = np.zeros(len(fit.alphas_))
    for train, validation in StratifiedKFold(10, shuffle=True, random_state=0).split(x, y["event"]):
        fold_model = CoxnetSurvivalAnalysis(l1_ratio=fit.l1_ratio, alphas=fit.alphas_)
        risks = x[validation] @ fold_model.fit(x[train], y[train]).coef_
        fold_scores = [compute_c_index(y[validation], risk) for risk in risks.T]
        # Coxnet ends a path early when the deviance stops changing.
        scores += np.pad(fold_scores, (0, len(scores) - len(fold_scores)), mode="edge")
    risk = test_x @ fit.coef_[:, scores.argmax()]
    seconds = time.perf_counter() - start
    print(json.dumps({"seconds": seconds, "accuracy": compute_c_index(test_y, risk)}))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
