"""Every metric: its name, title, direction, interval scale and requirements."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from survbench.data.capabilities import Capabilities
from survbench.data.outcome import Outcome
from survbench.metrics import calibration
from survbench.metrics.auc import compute_cumulative_auc
from survbench.metrics.brier import compute_brier_score, compute_prediction_accuracy
from survbench.metrics.explained_variation import compute_explained_variation
from survbench.metrics.held_out import HeldOutPredictions
from survbench.metrics.time_grid import select_scored_times
from survbench.models.protocol import Prediction
from survbench.records import Array
from survbench.stats.influence import Score, UndefinedMetricError
from survbench.stats.intervals import IntervalScale
from survbench.stats.ipcw import IpcwOutcome
from survbench.stats.start_time import condition_on_start

ONE_ROW_PER_OUTCOME = Capabilities(
    competing_risks=True, delayed_entry=True, strata=True, weights=True
)
NO_CURVES_REASON = "the model gives a risk score and no event probabilities"


@dataclass(frozen=True)
class Metric:
    name: str
    title: str
    score: Callable[[HeldOutPredictions], Score]
    """Raises `UndefinedMetricError` with the reason."""
    higher_is_better: bool = True
    """Irrelevant if `ideal` is set."""
    ideal: float | None = None
    """The value under perfect calibration, for a metric that can err in both directions."""
    scale: IntervalScale = "logit"
    """The scale on which the confidence interval is symmetric."""
    capabilities: Capabilities = ONE_ROW_PER_OUTCOME
    needs_curves: bool = False
    is_pooled: bool = False
    """Whether it is computed once on all splits' test rows, because small test sets bias it."""
    competing_risks_title: str = ""

    def explain_unsupported(self, outcome: Outcome, has_curves: bool = True) -> str | None:
        """Return why the metric does not apply to this outcome or model, or None if it does."""
        if unsupported := self.capabilities.list_unsupported(outcome):
            return f"the metric does not apply to {' or '.join(unsupported)}"
        return NO_CURVES_REASON if self.needs_curves and not has_curves else None

    def compute_score(self, held_out: HeldOutPredictions) -> Score:
        """Return the value and its influence values, or raise `UndefinedMetricError`."""
        if reason := self.explain_unsupported(held_out.ipcw.outcome, held_out.has_curves):
            raise UndefinedMetricError(reason)
        return self.score(held_out)

    def compute_value(
        self, outcome: Outcome, prediction: Prediction, times: Array, start_time: float = 0.0
    ) -> float:
        """Score one test set on the `times` within its follow-up. Return NaN if undefined.

        Under delayed entry, the curves must be conditional on being event-free at `start_time`.
        """
        rows, outcome = condition_on_start(outcome, start_time)
        if not len(outcome):
            return np.nan
        ipcw = IpcwOutcome(outcome)
        indices = select_scored_times(times, [ipcw], None, start_time)
        prediction = prediction.take(rows, indices)
        try:
            held_out = HeldOutPredictions.from_prediction(ipcw, prediction, times[indices])
            return self.compute_score(held_out).value
        except UndefinedMetricError:
            return np.nan


C_INDEX = Metric(
    "c_index",
    "Harrell's C",
    lambda held_out: held_out.pairs.compute_harrell_score(),
    capabilities=replace(ONE_ROW_PER_OUTCOME, start_stop=True),
    competing_risks_title="Wolbers's C",
)
UNO_C = Metric(
    "uno_c",
    "Uno's C",
    lambda held_out: held_out.pairs.compute_uno_score(held_out.horizon),
    competing_risks_title="Wolbers's IPCW C",
)
R2 = Metric("r2", "R2", compute_explained_variation, scale="root")
BRIER = Metric("brier", "Brier", compute_brier_score, higher_is_better=False, needs_curves=True)
AUC = Metric("auc", "AUC", compute_cumulative_auc)
IPA = Metric("ipa", "IPA", compute_prediction_accuracy, scale="plain", needs_curves=True)
CALIBRATION_SLOPE = Metric(
    "calibration_slope",
    "Calibration slope",
    calibration.compute_calibration_slope,
    ideal=1.0,
    scale="plain",
    needs_curves=True,
)
OBSERVED_EXPECTED = Metric(
    "observed_expected",
    "Observed / expected",
    calibration.compute_observed_expected,
    ideal=1.0,
    scale="log",
    needs_curves=True,
    is_pooled=True,
)
CALIBRATION_INTERCEPT = Metric(
    "calibration_intercept",
    "Calibration intercept",
    calibration.compute_calibration_intercept,
    ideal=0.0,
    scale="plain",
    needs_curves=True,
    is_pooled=True,
)
ICI = Metric(
    "ici",
    "ICI",
    lambda held_out: held_out.smooth_calibration.compute_mean_distance(),
    higher_is_better=False,
    scale="distance",
    needs_curves=True,
    is_pooled=True,
)


def _create_distance_quantile(percent: int) -> Metric:
    def compute_quantile(held_out: HeldOutPredictions) -> Score:
        return held_out.smooth_calibration.compute_distance_quantile(percent / 100)

    return replace(ICI, name=f"e{percent}", title=f"E{percent}", score=compute_quantile)


def _index_by_name(*metrics: Metric) -> dict[str, Metric]:
    return {metric.name: metric for metric in metrics}


PRIMARY_METRIC = C_INDEX.name
"""The metric by which models are ranked and, by default, tuned."""
METRICS = _index_by_name(
    C_INDEX, UNO_C, replace(BRIER, title="Integrated Brier"), R2, replace(AUC, title="Mean AUC")
)
"""Metrics over the whole scored range of times."""
HORIZON_METRICS = _index_by_name(
    *(BRIER, AUC, CALIBRATION_SLOPE, OBSERVED_EXPECTED, CALIBRATION_INTERCEPT, IPA, ICI),
    *map(_create_distance_quantile, (50, 90)),
)
"""Metrics at a single time."""


def get_metric_title(name: str, competing_risks: bool = False, *, at_horizon: bool = False) -> str:
    metric = HORIZON_METRICS[name] if at_horizon or name not in METRICS else METRICS[name]
    return (competing_risks and metric.competing_risks_title) or metric.title
