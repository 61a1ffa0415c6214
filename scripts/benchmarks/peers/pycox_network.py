"""Time pycox's DeepSurv: one network for a fixed number of epochs, or a search with Optuna."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
import torchtuples
from lifelines.utils import concordance_index
from pycox.models import CoxPH


def read_data(path):
    table = np.loadtxt(path, delimiter=",", skiprows=1, dtype=np.float32)
    return np.ascontiguousarray(table[:, 2:]), (table[:, 0].copy(), table[:, 1].copy())


def build_network(column_count, dropout, learning_rate, weight_decay):
    torch.manual_seed(0)
    layers = torchtuples.practical.MLPVanilla(
        column_count, [32, 32], 1, batch_norm=True, dropout=dropout, output_bias=False
    )
    return CoxPH(layers, torchtuples.optim.Adam(learning_rate, weight_decay=weight_decay))


def compute_c_index(model, x, outcome):
    return concordance_index(outcome[0], -model.predict(x)[:, 0], outcome[1])


def benchmark_training(data_directory):
    (x, outcome), test = (
        read_data(data_directory / "train.csv"),
        read_data(data_directory / "test.csv"),
    )
    timings = []
    for _ in range(2):
        start = time.perf_counter()
        model = build_network(x.shape[1], dropout=0.1, learning_rate=0.01, weight_decay=0.01)
        model.fit(x, outcome, batch_size=len(x), epochs=500, verbose=False)
        timings.append(time.perf_counter() - start)
    return {
        "first_call_seconds": timings[0],
        "seconds": timings[1],
        "accuracy": compute_c_index(model, *test),
    }


def benchmark_search(data_directory):
    import optuna

    (x, outcome), validation, test = (
        read_data(data_directory / f"{split_name}.csv") for split_name in ("train", "valid", "test")
    )
    models = []

    def evaluate_trial(trial):
        model = build_network(
            x.shape[1],
            trial.suggest_float("dropout", 0, 0.5),
            trial.suggest_float("learning_rate", 1e-4, 1e-1, log=True),
            trial.suggest_float("weight_decay", 1e-5, 1e-1, log=True),
        )
        with tempfile.TemporaryDirectory() as temporary_directory:
            early_stopping = torchtuples.cb.EarlyStopping(
                patience=20, file_path=f"{temporary_directory}/best.pt"
            )
            model.fit(
                x,
                outcome,
                len(x),
                500,
                [early_stopping],
                verbose=False,
                val_data=validation,
                val_batch_size=10**6,
            )
        models.append(model)
        return compute_c_index(model, *validation)

    start = time.perf_counter()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
    study.optimize(evaluate_trial, n_trials=100)
    accuracy = compute_c_index(models[study.best_trial.number], *test)
    return {"seconds": time.perf_counter() - start, "accuracy": accuracy}


if __name__ == "__main__":
    run_benchmark = {"epochs": benchmark_training, "search": benchmark_search}[sys.argv[2]]
    print(json.dumps(run_benchmark(Path(sys.argv[1]))))
