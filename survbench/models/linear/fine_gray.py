"""Fine and Gray's model: proportional subdistribution hazards for each cause."""

from typing import ClassVar

import numpy as np

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import EVENT, Outcome
from survbench.models.competing_risks import MIN_CAUSE_EVENTS
from survbench.models.linear.base import UnpenalisedModel
from survbench.models.linear.fitted import LinearFit, LinearPredictor
from survbench.models.linear.notes import build_regression_notes
from survbench.models.protocol import Fitted, Prediction, RiskScale
from survbench.records import Array, Record
from survbench.stats.curves import StepFunction, compute_cox_survival, estimate_hazard_increments
from survbench.stats.fine_gray import build_subdistribution_risk_sets, fit_fine_gray
from survbench.stats.proportional_hazards import compute_trend_score
from survbench.stats.regression import RegressionResult
from survbench.store.coefficients import RatioKind


class Subdistribution(Record):
    """One cause's incidence: 1 - exp(-`cumulative_hazard` * exp(risk))."""

    predictor: LinearPredictor
    event_times: Array
    cumulative_hazard: Array

    def predict_incidence(self, x: Array, times: Array) -> Array:
        baseline = StepFunction(self.event_times, self.cumulative_hazard)
        return 1 - compute_cox_survival(baseline, self.predictor.predict_risk(x), times)


class FineGrayFit(LinearFit):
    causes: tuple[Subdistribution, ...]
    """The event of interest, then each competing cause."""

    def predict(self, x: Array, times: Array) -> Prediction:
        """Cap the competing incidences so that each patient's incidences sum to at most 1.

        1 minus the final incidence of the event of interest is divided in proportion to the final
        competing incidences. So each curve is monotone, and unchanged until it reaches its cap.
        """
        curves = [cause.predict_incidence(x, np.append(times, np.inf)) for cause in self.causes]
        incidence = np.stack(curves, axis=-1)
        incidence, final = incidence[:, :-1], incidence[:, -1:]
        competing_total = np.maximum(final[..., 1:].sum(axis=-1, keepdims=True), 1e-300)
        caps = (1 - final[..., :1]) * (final[..., 1:] / competing_total)
        incidence[..., 1:] = np.minimum(incidence[..., 1:], caps)
        survival = np.maximum(1 - incidence.sum(axis=-1), 0.0)
        return Prediction(self.predict_risk(x), survival, incidence if len(curves) > 1 else None)


class FineGray(UnpenalisedModel):
    """Regression of each cause's cumulative incidence, with subdistribution hazard ratios."""

    title = "Fine-Gray regression of the subdistribution hazard"
    capabilities = Capabilities(competing_risks=True, delayed_entry=True)
    fitted: ClassVar[type[Fitted]] = FineGrayFit
    risk_scale: ClassVar[RiskScale] = "log subdistribution hazard ratio"
    ratio_kind: ClassVar[RatioKind] = "subdistribution hazard ratio"
    has_likelihood = False

    def fit_regression(self, x: Array, outcome: Outcome, patient: Array | None) -> RegressionResult:
        return fit_fine_gray(x, outcome, patient=patient)

    def fit(self, cohort: Cohort, seed: int) -> FineGrayFit:
        if cohort.start_time:
            # Unlike a cause-specific hazard, a subdistribution hazard depends on the origin.
            cohort = cohort.take(cohort.time > cohort.start_time)
        x, outcome, patient = cohort.x, cohort.outcome, self.get_cluster_ids(cohort)
        fit = self.fit_regression(x, outcome, patient)
        causes = [_estimate_subdistribution(cohort, EVENT, fit.coefficients)]
        for cause in range(EVENT + 1, EVENT + outcome.cause_count):
            is_rare = np.count_nonzero(outcome.status == cause) < MIN_CAUSE_EVENTS
            weights = (
                np.zeros(x.shape[1]) if is_rare else fit_fine_gray(x, outcome, cause).coefficients
            )
            causes.append(_estimate_subdistribution(cohort, cause, weights))
        inference = None
        if cohort.needs_inference:
            sets = build_subdistribution_risk_sets(outcome)
            trend = compute_trend_score(fit, x, outcome, sets, patient)
            inference = self.compute_inference(cohort, fit, trend)
        return FineGrayFit(
            predictor=causes[0].predictor,
            causes=tuple(causes),
            inference=inference,
            notes=build_regression_notes(fit, cohort.columns, x),
            diagnostics={"log_pseudo_likelihood": float(fit.log_likelihood)},
        )


def _estimate_subdistribution(cohort: Cohort, cause: int, weights: Array) -> Subdistribution:
    predictor = LinearPredictor(weights=weights, centre=cohort.x.mean(axis=0))
    rows, increments = estimate_hazard_increments(
        predictor.predict_risk(cohort.x), build_subdistribution_risk_sets(cohort.outcome, cause)
    )
    return Subdistribution(
        predictor=predictor,
        event_times=cohort.time[rows],
        cumulative_hazard=np.append(0.0, np.cumsum(increments)),
    )
