"""Time one PCHazard network of pycox with early stopping, or the default SurvivalBoost."""

import json
import sys
import tempfile
import time
from pathlib import Path

import numpy as np


def predict_with_pycox(x, duration, event, test_x, times):
    import torch
    import torchtuples
    from pycox.models import PCHazard

    torch.manual_seed(0)
    x, duration, event, test_x = (np.float32(array) for array in (x, duration, event, test_x))
    # The rows are already in random order.
    training, validation = slice(len(x) // 5, None), slice(len(x) // 5)
    label_transform = PCHazard.label_transform(20, scheme="quantiles")
    target = label_transform.fit_transform(duration[training], event[training])
    validation_target = label_transform.transform(duration[validation], event[validation])
    layers = torchtuples.practical.MLPVanilla(
        x.shape[1], [32, 32], label_transform.out_features, batch_norm=True, dropout=0.1
    )
    model = PCHazard(layers, torchtuples.optim.Adam(0.01), duration_index=label_transform.cuts)
    with tempfile.TemporaryDirectory() as temporary_directory:
        model.fit(
            x[training],
            target,
            batch_size=256,
            epochs=100,
            callbacks=[torchtuples.cb.EarlyStopping(file_path=f"{temporary_directory}/best.pt")],
            verbose=False,
            val_data=(x[validation], validation_target),
        )
    model.sub = 10
    curves = model.predict_surv_df(test_x)
    return np.array([np.interp(times, curves.index, curve) for curve in curves.to_numpy().T])


def predict_with_hazardous(x, duration, event, test_x, times):
    from hazardous import SurvivalBoost

    model = SurvivalBoost(show_progressbar=False, random_state=0)
    model.fit(x, {"event": event.astype(int), "duration": duration})
    return model.predict_survival_function(test_x, times)


if __name__ == "__main__":
    data_directory = Path(sys.argv[1])
    predict = {"pycox": predict_with_pycox, "hazardous": predict_with_hazardous}[sys.argv[2]]
    train, test = (
        np.loadtxt(data_directory / f"{name}.csv", delimiter=",", skiprows=1)
        for name in ("train", "test")
    )
    times, timings = np.loadtxt(data_directory / "times.csv"), {}
    for key in ("first_call_seconds", "seconds"):
        start = time.perf_counter()
        survival = predict(train[:, 2:], train[:, 0], train[:, 1], test[:, 2:], times)
        timings[key] = time.perf_counter() - start
    np.savetxt(data_directory / "survival.csv", survival, delimiter=",")
    print(json.dumps(timings | {"survival": "survival.csv"}))
