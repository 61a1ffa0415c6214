"""The choice of the metric that a search optimises."""

from survbench.config.validation import format_suggestion
from survbench.data.outcome import Outcome
from survbench.errors import SettingError
from survbench.metrics.registry import BRIER, METRICS, PRIMARY_METRIC


def select_objective(name: str | None, outcome: Outcome, has_curves: bool = True) -> str:
    """Validate `tune.metric`, or return the default for `outcome`.

    The integrated Brier score is a proper scoring rule. A rank metric ignores the predicted
    probabilities, so it can choose a miscalibrated model. It is the default only for a model
    that predicts no curves.
    """
    supported_names = [
        key
        for key, metric in METRICS.items()
        if not metric.explain_unsupported(outcome, has_curves)
    ]
    if name is None:
        return BRIER.name if BRIER.name in supported_names else PRIMARY_METRIC
    if name not in METRICS:
        raise SettingError(
            f"tune.metric: `{name}` is not a metric. {format_suggestion(name, METRICS)}"
        )
    if reason := METRICS[name].explain_unsupported(outcome, has_curves):
        raise SettingError(
            f"tune.metric is `{name}`, but {reason}. Choose from: {', '.join(supported_names)}."
        )
    return name
