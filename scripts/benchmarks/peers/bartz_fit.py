"""Time bartz on log times. Arguments: data directory, tree count, sweep count."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from bartz.BART import gbart
from lifelines.utils import concordance_index

train, test = (
    np.loadtxt(Path(sys.argv[1]) / name, delimiter=",", skiprows=1, dtype=np.float32)
    for name in ("train.csv", "test.csv")
)
tree_count, draw_count, log_time = int(sys.argv[2]), int(sys.argv[3]) // 2, np.log(train[:, 0])
timings = []
for _ in range(2):
    start = time.perf_counter()
    fit = gbart(
        train[:, 2:],
        log_time,
        x_test=test[:, 2:],
        ntree=tree_count,
        sigest=float(log_time.std()),
        nskip=draw_count,
        ndpost=500,
        keepevery=draw_count // 500,
        printevery=None,
    )
    predicted_log_time = np.asarray(fit.yhat_test).mean(axis=0)
    timings.append(time.perf_counter() - start)
accuracy = concordance_index(test[:, 0], predicted_log_time, test[:, 1])
print(json.dumps({"first_call_seconds": timings[0], "seconds": timings[1], "accuracy": accuracy}))
