"""Net benefit for censored outcomes (Vickers et al. 2008)."""

from survbench.metrics.horizon_outcome import HorizonOutcome
from survbench.records import Array
from survbench.stats.influence import Score


def compute_positive_fractions(outcome: HorizonOutcome, is_treated: Array) -> tuple[Score, Score]:
    """Estimate the fractions of the population that are treated, and treated with the event.

    The incidence is estimated among the rows of `is_treated` (rows,), so censoring may differ
    between them and the rest. After their follow-up ends it is carried forward.
    """
    treated_curve = outcome.ipcw.product_limit.select_rows(is_treated)
    incidence = treated_curve.estimate_incidence(outcome.horizon)
    treated = outcome.compute_mean(is_treated)
    influence = treated.influence * incidence.value + treated.value * incidence.influence
    return treated, Score(treated.value * incidence.value, influence)


def compute_net_benefit(treated: Score, true_positive: Score, threshold: float) -> Score:
    """Compute true positives minus false positives times the odds of `threshold`."""
    odds = threshold / (1 - threshold)
    return Score(
        (1 + odds) * true_positive.value - odds * treated.value,
        (1 + odds) * true_positive.influence - odds * treated.influence,
    )
