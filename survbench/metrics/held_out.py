"""The input of every metric: one model's predictions for one test set."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from survbench.metrics.concordance import ComparablePairs
from survbench.metrics.horizon_outcome import HorizonOutcome
from survbench.metrics.smooth_calibration import SmoothCalibration
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.stats.ipcw import IpcwOutcome

BLOCK_ROW_COUNT = 4096
SURVIVAL_BOUNDS = (1e-38, 1 - 1e-7)
"""Curves are stored as float32, which cannot represent values much closer to 0 or 1."""
ROUNDING_TOLERANCE = 5e-7
"""Curves that cross by less than this, a few float32 steps near 1, do not count as crossing."""


@dataclass(frozen=True)
class HeldOutPredictions:
    ipcw: IpcwOutcome
    prediction: Prediction
    times: Array
    """The increasing times of the curves in `prediction`."""
    is_ordered_by_risk: bool
    """Whether the risk score orders the rows as the event probability does, at every time."""

    @classmethod
    def from_prediction(
        cls, ipcw: IpcwOutcome, prediction: Prediction, times: Array
    ) -> HeldOutPredictions:
        return cls(ipcw, prediction, times, not _has_crossing_curves(prediction))

    @property
    def risk(self) -> Array:
        return self.prediction.risk

    @property
    def has_curves(self) -> bool:
        return self.prediction.survival is not None or self.prediction.incidence is not None

    @property
    def horizon(self) -> float:
        """The last of `times`."""
        return float(self.times[-1])

    @cached_property
    def pairs(self) -> ComparablePairs:
        return ComparablePairs(self.ipcw, self.risk)

    @cached_property
    def horizon_outcome(self) -> HorizonOutcome:
        return HorizonOutcome(self.ipcw, self.horizon)

    @cached_property
    def smooth_calibration(self) -> SmoothCalibration:
        return SmoothCalibration(self.horizon_outcome, self.horizon_cloglog)

    @cached_property
    def horizon_probability(self) -> Array:
        """(rows,): the event probability by `horizon`."""
        return self.get_event_probability(times=slice(-1, None))[:, 0]

    @cached_property
    def horizon_cloglog(self) -> Array:
        """(rows,): log(-log(1 - p)) of `horizon_probability`, exact for p near 1."""
        if self.prediction.incidence is None:
            complement = self.prediction.require_survival()[:, -1].astype(np.float64)
        else:
            complement = 1 - self.horizon_probability
        return np.log(-np.log(np.clip(complement, *SURVIVAL_BOUNDS)))

    def get_event_probability(self, rows: slice = slice(None), times: slice = slice(None)) -> Array:
        """Return a block (rows, times) of the event probability, in float64."""
        block = self.prediction.take(rows, times).get_arrays()
        arrays = {name: values.astype(np.float64) for name, values in block.items()}
        return Prediction(**arrays).event_probability

    def select_times(self, indices: Array | slice) -> HeldOutPredictions:
        """Return these predictions at `times[indices]`."""
        prediction = self.prediction.take(slice(None), indices)
        return replace(self, prediction=prediction, times=self.times[indices])


def _has_crossing_curves(prediction: Prediction) -> bool:
    """Return whether, at some time, a row's event probability exceeds that of a riskier row.

    Rows of equal risk must have equal curves.
    """
    if prediction.survival is None and prediction.incidence is None:
        return False
    order, running_max = np.argsort(prediction.risk), np.zeros(1)
    for start in range(0, len(order), BLOCK_ROW_COUNT):
        block = prediction.take(order[start : start + BLOCK_ROW_COUNT + 1])
        probability = block.event_probability
        maxima = np.maximum(np.maximum.accumulate(probability, axis=0), running_max)
        tied_increase = np.diff(probability, axis=0)[np.diff(block.risk) == 0]
        crossing = max((maxima - probability).max(initial=0), tied_increase.max(initial=0))
        if crossing > ROUNDING_TOLERANCE:
            return True
        running_max = maxima[-1]
    return False
