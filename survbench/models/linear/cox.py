"""Cox's proportional-hazards regression, without a penalty."""

from typing import ClassVar

from pydantic import Field

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.models.linear.base import UnpenalisedModel
from survbench.models.linear.fitted import TIES_DESCRIPTION, LinearPredictor, ProportionalHazardsFit
from survbench.models.linear.notes import build_regression_notes
from survbench.models.proportional_hazards import estimate_baseline_fields
from survbench.models.protocol import Fitted, RiskScale
from survbench.records import Array
from survbench.stats.cox_fit import fit_cox
from survbench.stats.hazard_variance import HazardVariance
from survbench.stats.proportional_hazards import compute_trend_score
from survbench.stats.regression import RegressionResult
from survbench.stats.risk_sets import Ties, build_risk_sets

COX_CAPABILITIES = Capabilities(delayed_entry=True, start_stop=True, strata=True, weights=True)


class Cox(UnpenalisedModel):
    """Cox regression, with hazard ratios, their intervals and a proportional-hazards test."""

    title = "Cox regression"
    capabilities = COX_CAPABILITIES
    fitted: ClassVar[type[Fitted]] = ProportionalHazardsFit
    risk_scale: ClassVar[RiskScale] = "log hazard ratio"

    ties: Ties = Field("efron", description=TIES_DESCRIPTION)

    def fit_regression(self, x: Array, outcome: Outcome, patient: Array | None) -> RegressionResult:
        return fit_cox(x, outcome, self.ties, patient=patient)

    def fit(self, cohort: Cohort, seed: int) -> ProportionalHazardsFit:
        x, outcome, patient = cohort.x, cohort.outcome, self.get_cluster_ids(cohort)
        fit = self.fit_regression(x, outcome, patient)
        predictor = LinearPredictor(weights=fit.coefficients, centre=x.mean(axis=0))
        inference, hazard_variance = None, None
        if cohort.needs_inference:
            sets = build_risk_sets(outcome, self.ties)
            trend_clusters = None if outcome.weight is None else patient
            trend = compute_trend_score(fit, x, outcome, sets, trend_clusters)
            inference = self.compute_inference(cohort, fit, trend)
            if not outcome.is_start_stop and not any(c.is_screened for c in cohort.columns):
                hazard_variance = HazardVariance.from_fit(
                    x - predictor.centre, outcome, sets, fit.coefficients, fit.covariance
                )
        return ProportionalHazardsFit(
            predictor=predictor,
            inference=inference,
            hazard_variance=hazard_variance,
            notes=build_regression_notes(fit, cohort.columns, x),
            diagnostics={"log_likelihood": float(fit.log_likelihood)},
            **estimate_baseline_fields(outcome, predictor.predict_risk(x), self.ties),
        )
