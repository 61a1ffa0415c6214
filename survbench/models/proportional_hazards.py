"""The baseline hazard that turns a log hazard ratio into survival curves."""

from abc import abstractmethod
from typing import Self, TypedDict

import numpy as np

from survbench.data.outcome import Outcome
from survbench.models.protocol import Fitted, Prediction
from survbench.records import Array
from survbench.stats.curves import (
    StepFunction,
    StratumHazards,
    compute_cox_survival,
    estimate_baseline_hazard,
    estimate_stratum_hazards,
)
from survbench.stats.risk_sets import Ties


class BaselineFields(TypedDict):
    event_times: Array
    cumulative_hazard: Array
    stratum_hazards: StratumHazards | None
    is_start_stop: bool


class BaselineHazardFit(Fitted):
    """A Cox-type fit. Its baseline hazard is zero after the last training event."""

    event_times: Array
    """(steps,)."""
    cumulative_hazard: Array
    """(steps + 1,), at a risk of 0 and pooled over any strata. It starts with 0."""
    stratum_hazards: StratumHazards | None = None
    is_start_stop: bool = False
    """A start-stop fit predicts no curve, since that would need future covariate values."""

    @abstractmethod
    def predict_risk(self, x: Array) -> Array:
        """Return log hazard ratios, (patients,)."""

    def predict(self, x: Array, times: Array) -> Prediction:
        risk = self.predict_risk(x)
        if self.is_start_stop:
            return Prediction(risk)
        baseline = StepFunction(self.event_times, self.cumulative_hazard)
        return Prediction(risk, compute_cox_survival(baseline, risk, times))

    def select_stratum(self, stratum: int) -> Self:
        """A stratum without training rows gets the pooled baseline."""
        hazard = self.stratum_hazards.select_stratum(stratum) if self.stratum_hazards else None
        if hazard is None:
            return self
        return self.model_copy(
            update={"event_times": hazard.times, "cumulative_hazard": hazard.values}
        )

    def predict_median_time(self, x: Array, times: Array) -> Array:
        """Return the first training event time with survival at most 0.5. `times` is ignored."""
        median_log_hazard = np.log(np.log(2)) - self.predict_risk(x)
        step_index = np.searchsorted(np.log(self.cumulative_hazard[1:]), median_log_hazard)
        return np.append(self.event_times, np.inf)[step_index]


def estimate_baseline_fields(outcome: Outcome, risk: Array, ties: Ties) -> BaselineFields:
    """Estimate the fields of `BaselineHazardFit` from the training rows' `risk`."""
    times, hazard = estimate_baseline_hazard(outcome, risk, ties)
    return {
        "event_times": times,
        "cumulative_hazard": hazard,
        "stratum_hazards": estimate_stratum_hazards(outcome, risk, ties),
        "is_start_stop": outcome.is_start_stop,
    }
