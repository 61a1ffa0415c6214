"""Partial dependence, the nomogram and the Shapley background of a final fit.

With competing risks, "survival" here is 1 minus the incidence of the event of interest, and is
never displayed as such. Restricted means run from `Effects.start_time` to `Effects.horizon`.
"""

import numpy as np

from survbench.records import Array, Record

Floats = tuple[float, ...]


class PartialDependence(Record):
    """The mean prediction with one column set to each grid value (Friedman 2001)."""

    column: str
    values: Floats
    """Increasing quantiles, in original units. For a categorical column, indices into `levels`."""
    levels: tuple[str, ...] = ()
    risk: Floats
    """The mean risk at each value: this column's term in the nomogram."""
    mean_survival: Floats
    """The average restricted mean survival time at each value. Empty for a bare risk score."""
    low: Floats | None = None
    high: Floats | None = None
    """A pointwise 95% credible band for `mean_survival`, if the fit has posterior draws."""


class InteractionTerm(Record):
    """The joint term of two columns, which replaces their separate terms in the nomogram."""

    column: str
    partner: str
    partner_labels: tuple[str, ...]
    risk: tuple[Floats, ...]
    """(partner values, values of the column's partial dependence). The minimum is 0."""


class Nomogram(Record):
    """Predictions by the sum of the columns' terms. Every `Floats` is aligned with `total`."""

    r2: float
    """The fraction of the variance of the model's risk that the sum of the terms explains."""
    patients: int
    """The number of training patients used for `r2`. All lie within the columns' axes."""
    total: Floats
    """Quantiles of the sum of the terms, with each term shifted so that its minimum is 0."""
    mean_survival: Floats
    survival: dict[str, Floats]
    """Survival probabilities, keyed by time."""
    interactions: tuple[InteractionTerm, ...] = ()
    stratum: str = ""
    """With strata: the one that the probabilities apply to."""


class ShapleyBackground(Record):
    values: dict[str, Array]
    """Quantiles of each explained input, shuffled independently of the other inputs."""


class Effects(Record):
    horizon: float
    start_time: float = 0.0
    dependence: tuple[PartialDependence, ...] = ()
    """Sorted by decreasing importance. Empty when the predictions use no column."""
    nomogram: Nomogram | None = None
    background: ShapleyBackground | None = None

    def convert_restricted_mean(self, values: Floats, is_incidence: bool) -> tuple[str, Array]:
        """Return the name and the values to display: RMST, or the restricted mean time lost."""
        if is_incidence:
            return "RMTL", self.horizon - self.start_time - np.array(values)
        return "RMST", np.array(values)
