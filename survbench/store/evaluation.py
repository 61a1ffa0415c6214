"""The schema of `Results.evaluation`: the metrics of a run's held-out predictions.

Intervals are 95%. An undefined value is None, and its record gives the `reason`.
"""

from typing import Literal

from survbench.records import Record
from survbench.warning_records import RecordWithNotes

OptionalFloats = tuple[float | None, ...]


class MetricValue(Record):
    """One model's metric: the mean over the splits where it is defined."""

    model: str
    metric: str
    time: float | None = None
    """The horizon, for a time-specific metric."""
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    median: float | None = None
    lower_quartile: float | None = None
    upper_quartile: float | None = None
    splits: int = 0
    reason: str | None = None
    by_split: OptionalFloats = ()
    """One value per split of the experiment. Empty unless the metric is computed split by split."""


class Comparison(Record):
    """A model's metric minus the reference's, over the splits where both are defined."""

    model: str
    reference: str
    metric: str
    difference: float | None = None
    low: float | None = None
    high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    """Holm-adjusted over the models compared on this metric."""
    splits: int = 0
    reason: str | None = None


class MetricCurve(Record):
    """`brier` or `auc` at each of `Evaluation.times`, summarised over splits."""

    model: str
    metric: str
    estimate: OptionalFloats
    median: OptionalFloats
    lower_quartile: OptionalFloats
    upper_quartile: OptionalFloats


class CalibrationPoint(Record):
    """The `quantity` at `time` in one group of held-out patients with similar predictions."""

    model: str
    time: float
    patients: int
    predicted: float
    observed: float
    """The Kaplan-Meier or Aalen-Johansen estimate."""
    low: float
    high: float
    quantity: Literal["survival", "incidence"] = "survival"
    """`incidence` under competing risks."""


class CalibrationCurve(Record):
    """The smoothed observed event probability by `time`, at quantiles of the predicted one."""

    model: str
    time: float
    predicted: tuple[float, ...]
    observed: tuple[float, ...]
    low: tuple[float, ...]
    high: tuple[float, ...]


class NetBenefit(Record):
    """True positives per patient, net of false positives weighted by the odds of `threshold`."""

    model: str
    """A model's label, `treat-all` or `treat-none`."""
    time: float
    threshold: float
    estimate: float
    low: float
    high: float


class SubgroupValue(Record):
    """One model's metric on the held-out patients whose `column` has the value `level`."""

    model: str
    column: str
    level: str
    patients: int
    events: int
    metric: str
    time: float | None = None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


class GroupCurve(Record):
    """A weighted Kaplan-Meier curve of patients who did, or did not, get the recommended arm."""

    times: tuple[float, ...]
    """Starts at 0. `survival` is a right-continuous step function of these times."""
    survival: tuple[float, ...]
    """With competing risks, 1 minus the cumulative incidence of the event of interest."""


class Recommendation(Record):
    """A comparison of held-out patients who received the recommended arm with all others."""

    model: str
    logrank_p: float | None = None
    median_followed: float | None = None
    median_not_followed: float | None = None
    """A median is also None when its curve never falls to 0.5."""
    followed: float = 0.0
    not_followed: float = 0.0
    """Patient counts. A patient whose recommendation varies by split counts partly in each."""
    followed_is_better: bool | None = None
    shares: tuple[float, ...] = ()
    """The fraction of patients recommended each arm."""
    one_arm_for_all: bool = False
    """True if no fit recommends different arms to different patients."""
    reason: str | None = None
    followed_curve: GroupCurve | None = None
    not_followed_curve: GroupCurve | None = None


class PolicyValue(Record):
    """The restricted mean survival if all patients received `arm`, or followed `model`."""

    model: str | None = None
    arm: str | None = None
    """If both are set, the value is the gain of the model's policy over giving everyone `arm`."""
    until: float
    estimate: float
    low: float
    high: float
    measure: Literal["rmst", "rmtl"] = "rmst"
    """With competing risks, the restricted mean time lost to the event, where lower is better."""


class TrueRiskAccuracy(Record):
    """The agreement of predicted and true risk in a simulation, averaged over splits."""

    model: str
    correlation: float | None
    centred_mse: float | None
    """None unless the model's risk is a log hazard ratio."""


class Evaluation(RecordWithNotes):
    fingerprint: str = ""
    """A hash of the scoring code, settings and fits that produced this evaluation."""
    times: tuple[float, ...]
    """The time grid on which curves are evaluated."""
    start_time: float = 0.0
    """Under delayed entry, all scores are conditional on being event-free at this time."""
    has_competing_risks: bool = False
    """Whether competing events were scored as non-cases. In start-stop rows they are censored."""
    reference: str
    best_model: str = ""
    """The model with the highest C."""
    metrics: tuple[MetricValue, ...] = ()
    horizons: tuple[MetricValue, ...] = ()
    comparisons: tuple[Comparison, ...] = ()
    curves: tuple[MetricCurve, ...] = ()
    calibration: tuple[CalibrationPoint, ...] = ()
    calibration_curves: tuple[CalibrationCurve, ...] = ()
    miscalibration: tuple[MetricValue, ...] = ()
    """The items of `horizons` that show `best_model` to be miscalibrated."""
    net_benefit: tuple[NetBenefit, ...] = ()
    """At `scoring.thresholds`, or else equal to `decision_curves`."""
    decision_curves: tuple[NetBenefit, ...] = ()
    subgroups: tuple[SubgroupValue, ...] = ()
    recommendations: tuple[Recommendation, ...] = ()
    policies: tuple[PolicyValue, ...] = ()
    ceiling: MetricValue | None = None
    """Harrell's C of a simulation's true risk."""
    truth: tuple[TrueRiskAccuracy, ...] = ()

    @property
    def horizon_times(self) -> list[float]:
        """The increasing times of `horizons`."""
        return sorted({value.time for value in self.horizons if value.time})
