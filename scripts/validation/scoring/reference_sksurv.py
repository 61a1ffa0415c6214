"""Reference values from scikit-survival. Run by reference.py, in a separate environment."""

import json
import sys
from pathlib import Path

import numpy as np
import sksurv
from sksurv import metrics
from sksurv.util import Surv

case = json.loads(Path(sys.argv[1]).read_text())["untied"]
risk, times = np.array(case["risk"]), np.array(case["times"])
outcome = Surv.from_arrays(np.array(case["event"], bool), case["time"])
survival = np.exp(-np.outer(np.exp(risk), times / 10))
reference_values = {
    "version": sksurv.__version__,
    "uno_c": metrics.concordance_index_ipcw(outcome, outcome, risk, tau=times[-1])[0],
    "brier": metrics.integrated_brier_score(outcome, outcome, survival, times),
    "auc": metrics.cumulative_dynamic_auc(outcome, outcome, risk, times)[1],
}
Path(sys.argv[2]).write_text(json.dumps(reference_values))
