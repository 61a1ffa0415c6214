"""Builders of metric inputs."""

import numpy as np

from survbench.metrics.held_out import HeldOutPredictions
from survbench.models.protocol import Prediction
from survbench.stats.ipcw import IpcwOutcome


def make_held_out(outcome, risk, probability, times):
    """Pair `outcome` with a prediction whose event probability is `probability` (rows, times)."""
    if outcome.competing_causes:
        incidence = np.stack([probability, (1 - probability) / 3], axis=-1)
        prediction = Prediction(risk, 1 - incidence.sum(axis=-1), incidence)
    else:
        prediction = Prediction(risk, 1 - probability)
    return HeldOutPredictions.from_prediction(IpcwOutcome(outcome), prediction, times)


def compute_standard_error(score):
    return np.linalg.norm(score.influence)
