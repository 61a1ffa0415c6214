"""Time a bootstrap of lifelines' C-index. Arguments: data directory, resample count."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from lifelines.utils import concordance_index

table = np.loadtxt(Path(sys.argv[1], "test.csv"), delimiter=",", skiprows=1)
rng, replicates = np.random.default_rng(0), []
start = time.perf_counter()
for _ in range(int(sys.argv[2])):
    times, events, risks = table[rng.integers(len(table), size=len(table))].T
    replicates.append(concordance_index(times, -risks, events))
print(json.dumps({"seconds": time.perf_counter() - start, "accuracy": np.std(replicates)}))
