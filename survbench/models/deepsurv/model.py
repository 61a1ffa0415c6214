"""DeepSurv (Katzman et al. 2018): a neural network as the log hazard ratio of a Cox model."""

from functools import partial
from typing import ClassVar

from pydantic import Field

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.models.deepsurv.network_ensemble import NetworkEnsemble
from survbench.models.deepsurv.network_model import NetworkModel
from survbench.models.proportional_hazards import BaselineHazardFit, estimate_baseline_fields
from survbench.models.protocol import Fitted, RiskScale
from survbench.records import Array
from survbench.stats.risk_sets import Ties


class FittedDeepSurv(BaselineHazardFit):
    networks: NetworkEnsemble
    centre: float
    """The mean output on the training rows, subtracted so that their mean risk is 0."""

    def predict_risk(self, x: Array) -> Array:
        return self.networks.predict_output(x) - self.centre


class DeepSurv(NetworkModel):
    """An average of networks, each trained on Cox's partial likelihood."""

    title = "the Cox neural network DeepSurv, after Katzman et al. 2018"
    capabilities = Capabilities(delayed_entry=True, start_stop=True, strata=True, weights=True)
    fitted: ClassVar[type[Fitted]] = FittedDeepSurv
    risk_scale: ClassVar[RiskScale] = "log hazard ratio"

    ties: Ties = Field("efron", description="Tie correction of the partial likelihood.")

    def fit(self, cohort: Cohort, seed: int) -> FittedDeepSurv:
        from survbench.models.deepsurv.objectives import CoxObjective

        networks, fitted_fields = self.train_networks(
            cohort, seed, lambda outcome: partial(CoxObjective.from_rows, self.ties, outcome)
        )
        output = networks.predict_output(cohort.x)
        return FittedDeepSurv(
            networks=networks,
            centre=output.mean(),
            **estimate_baseline_fields(cohort.outcome, output - output.mean(), self.ties),
            **fitted_fields,
        )
