"""The model without covariates: Kaplan-Meier, or Aalen-Johansen under competing risks."""

from typing import ClassVar

import numpy as np

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.protocol import CurveType, Fitted, Model, Prediction
from survbench.records import Array
from survbench.stats.curves import (
    StepFunction,
    compute_median_time,
    estimate_aalen_johansen,
    estimate_kaplan_meier,
)


class KaplanMeierFit(Fitted):
    event_times: Array
    """(steps,): the times of the events of any cause."""
    survival: Array
    """(steps + 1,): the value before the first event time, then from each event time on."""
    incidence: Array | None = None
    """(steps + 1, causes), under competing risks."""
    strata: dict[str, KaplanMeierFit] = {}
    """By stratum code. The other fields pool the strata."""

    @classmethod
    def from_outcome(cls, outcome: Outcome, start_time: float) -> KaplanMeierFit:
        times, survival = estimate_kaplan_meier(outcome, start_time=start_time)
        has_causes = outcome.cause_count > 1
        incidence = estimate_aalen_johansen(outcome, start_time).values if has_causes else None
        return cls(event_times=times, survival=survival, incidence=incidence)

    @property
    def curve_type(self) -> CurveType:
        return "product limit"

    def predict(self, x: Array, times: Array) -> Prediction:
        def repeat_curve(values: Array) -> Array:
            return StepFunction(self.event_times, values).evaluate_at(times)[None].repeat(len(x), 0)

        incidence = None if self.incidence is None else repeat_curve(self.incidence)
        return Prediction(np.zeros(len(x)), repeat_curve(self.survival), incidence)

    def predict_median_time(self, x: Array, times: Array) -> Array:
        """Return the median of the Kaplan-Meier curve. `times` is ignored."""
        return np.full(len(x), compute_median_time(StepFunction(self.event_times, self.survival)))

    def select_stratum(self, stratum: int) -> KaplanMeierFit:
        return self.strata.get(str(stratum), self)


class KaplanMeier(Model):
    """The same risk for every patient, and the same curves within a stratum."""

    title = "the Kaplan-Meier estimator (Aalen-Johansen under competing risks), with no predictors"
    cost = 0.01
    capabilities = Capabilities(competing_risks=True, delayed_entry=True, strata=True, weights=True)
    fitted: ClassVar[type[Fitted]] = KaplanMeierFit

    def fit(self, cohort: Cohort, seed: int) -> KaplanMeierFit:
        # A curve from the origin can reach 0 in a small early risk set, before `start_time`.
        outcome, start_time = cohort.outcome, cohort.start_time or -np.inf
        strata = {}
        if outcome.stratum is not None:
            order = np.argsort(outcome.stratum, kind="stable")
            codes, starts = np.unique(outcome.stratum[order], return_index=True)
            strata = {
                str(code): KaplanMeierFit.from_outcome(outcome.take(rows), start_time)
                for code, rows in zip(codes, np.split(order, starts[1:]), strict=True)
            }
        pooled_fit = KaplanMeierFit.from_outcome(outcome, start_time)
        return pooled_fit.model_copy(update={"strata": strata})
