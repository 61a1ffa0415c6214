"""A network for a piecewise-constant hazard, after Kvamme and Borgan (2021).

Their network has one output per interval. This one outputs the coefficients of a few cosines of the
interval index, with the higher frequencies penalised more, so it shrinks towards proportional
hazards.
"""

from functools import partial
from typing import ClassVar

import numpy as np
from pydantic import Field

from survbench.data.capabilities import Capabilities
from survbench.data.cohort import Cohort
from survbench.data.outcome import Outcome
from survbench.errors import FitError
from survbench.models.deepsurv.network_ensemble import NetworkEnsemble
from survbench.models.deepsurv.network_model import NetworkModel
from survbench.models.piecewise_hazard import PiecewiseHazardFit, choose_edges, count_by_interval
from survbench.models.protocol import Fitted
from survbench.records import Array

_OUTPUT_COUNT = 4


class FittedPcHazard(PiecewiseHazardFit):
    networks: NetworkEnsemble
    basis: Array
    """(outputs, intervals)."""

    def predict_log_ratios(self, x: Array) -> Array:
        return _apply_basis(self.networks.predict_output(x), self.basis)


class PcHazard(NetworkModel):
    """An average of networks for a piecewise-constant hazard. Hazards need not be proportional."""

    title = "a neural network for a piecewise-constant hazard, after Kvamme and Borgan 2021"
    capabilities = Capabilities(delayed_entry=True, weights=True)
    fitted: ClassVar[type[Fitted]] = FittedPcHazard

    intervals: int = Field(20, ge=1, le=200, description="Intervals of constant hazard.")
    time_variation: float = Field(
        0.7,
        ge=0,
        le=2,
        description="Scale of each cosine of time relative to the previous one. 0 gives "
        "proportional hazards.",
    )

    def fit(self, cohort: Cohort, seed: int) -> FittedPcHazard:
        from survbench.models.deepsurv.objectives import PiecewiseObjective

        if not cohort.event.any():
            raise FitError("The training rows have no events.")
        edges = choose_edges(cohort.outcome, self.intervals)
        frequency = np.arange(_OUTPUT_COUNT)[:, None]
        midpoints = (np.arange(len(edges) - 1) + 0.5) / (len(edges) - 1)
        basis = self.time_variation**frequency * np.cos(np.pi * frequency * midpoints)

        def bind_objective(outcome: Outcome) -> partial[PiecewiseObjective]:
            return partial(PiecewiseObjective.from_rows, basis, count_by_interval(outcome, edges))

        networks, fitted_fields = self.train_networks(cohort, seed, bind_objective, _OUTPUT_COUNT)
        log_ratios = _apply_basis(networks.predict_output(cohort.x), basis)
        return FittedPcHazard(
            networks=networks,
            basis=basis,
            edges=edges,
            increments=count_by_interval(cohort.outcome, edges).estimate_increments(log_ratios),
            **fitted_fields,
        )


def _apply_basis(output: Array, basis: Array) -> Array:
    """Avoid a matrix product, which rounds by row position."""
    return (output[:, :, None] * basis).sum(axis=1)
