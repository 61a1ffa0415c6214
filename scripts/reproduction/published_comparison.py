"""The treatment comparison of the DeepSurv paper, used only to reproduce its table.

With unequal arms the two groups differ in prognosis, so the test's type I error is inflated. The
medians treat censored times as events. Reports do not include it.
"""

from typing import NamedTuple

import numpy as np

from survbench.evaluation.treatment import get_arm_risks
from survbench.store.results import Results
from survbench.treatment.contrasts import compute_recommendation_weights


class PublishedComparison(NamedTuple):
    logrank_p: float
    median_followed: float
    median_not_followed: float


def compute_published_comparison(results: Results, model: str) -> PublishedComparison:
    """Return the unweighted log-rank test and sample medians.

    A patient's recommended arm is the majority vote of the splits that hold the patient out.
    """
    from lifelines.statistics import logrank_test

    outcomes = results.outcomes
    votes = np.zeros((len(outcomes.time), len(outcomes.arms)))
    for split, risk in get_arm_risks(results, model).items():
        votes[results.splits[split].test] += compute_recommendation_weights(risk)
    received_recommended, is_held_out = votes.argmax(axis=1) == outcomes.arm, votes.any(axis=1)
    followed, not_followed = is_held_out & received_recommended, is_held_out & ~received_recommended
    time, event = outcomes.time, outcomes.event
    test = logrank_test(time[followed], time[not_followed], event[followed], event[not_followed])
    return PublishedComparison(
        float(test.p_value), float(np.median(time[followed])), float(np.median(time[not_followed]))
    )
