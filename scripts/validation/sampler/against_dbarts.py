"""`aft-tree` on uncensored log times is BART, so with the same prior it must agree with dbarts.

Running this module rewrites the stored dbarts values. It needs R with dbarts and jsonlite.
"""

import json
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from scripts.benchmarks.case import write_cohort
from scripts.validation.sampler.coverage import compute_true_risk
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.bart.model import AftTree

REFERENCE_PATH = Path(__file__).parents[3] / "tests/models/bart/dbarts.json"
TRAINING_ROW_COUNT = 200


def simulate_uncensored_cohort():
    rng = np.random.default_rng(0)
    x = rng.random((TRAINING_ROW_COUNT + 50, 5))
    return Cohort.from_arrays(
        x, Outcome(np.exp(0.5 * rng.normal(size=len(x)) - compute_true_risk(x)), np.ones(len(x)))
    )


def compare_with_dbarts(draw_count):
    """Compare the posteriors of new patients' mean log time, and of sigma, with dbarts."""
    cohort, reference = simulate_uncensored_cohort(), json.loads(REFERENCE_PATH.read_text())
    training = cohort.take(np.arange(TRAINING_ROW_COUNT))
    log_time = np.log(training.time)
    # dbarts scales the leaf prior by the outcome's range; `aft-tree` scales it by the SD.
    scale = AftTree().build_likelihood(training, TRAINING_ROW_COUNT).effect_scale
    fit = AftTree(shrinkage=4 * scale / np.ptp(log_time), draws=draw_count).fit(training, 0)
    log_medians = np.log(fit.predict_draws(cohort.x[TRAINING_ROW_COUNT:]).predict_median_draws())
    return {
        "RMS difference of means, in posterior SDs": float(
            np.sqrt(
                np.mean(((log_medians.mean(axis=1) - reference["mean"]) / reference["sd"]) ** 2)
            )
        ),
        "ratio of posterior SDs": float(np.mean(log_medians.std(axis=1) / reference["sd"])),
        "ratio of sigmas": float(fit.sigma.mean() / reference["sigma"]),
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        write_cohort(Path(directory) / "cohort.csv", simulate_uncensored_cohort())
        script = Path(__file__).with_name("dbarts.R")
        subprocess.run(
            ["Rscript", script, Path(directory) / "cohort.csv", REFERENCE_PATH], check=True
        )
