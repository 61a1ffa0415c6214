"""Held-out patients, weighted by their treatment probabilities to emulate a randomised trial."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from survbench.metrics.time_grid import round_time_down
from survbench.records import Array
from survbench.stats.influence import Score
from survbench.store.results import StoredOutcomes
from survbench.treatment.groups import PolicyGroups
from survbench.treatment.restricted_mean import RestrictedMean
from survbench.warning_records import WarningRecord, create_warning

MIN_PROPENSITY = 0.01
"""Propensities are clipped at this value, so weights are at most 100."""
POOR_OVERLAP_THRESHOLD = 0.025
MAX_POOR_OVERLAP_FRACTION = 0.05
MIN_ARM_SIZE = 10
"""Smaller arms are excluded: they are uninformative and would truncate the common follow-up."""


class PolicyEstimate(NamedTuple):
    mean: Score
    weight: Array
    """Shape (rows,): the weight of each row in `mean`."""

    def subtract_estimate(self, other: PolicyEstimate) -> PolicyEstimate:
        return PolicyEstimate(self.mean.subtract_paired(other.mean), self.weight - other.weight)


class EmulatedTrial:
    """`test_indices` concatenates the splits' test rows. Other arrays cover the included ones.

    The weight of a patient who is held out in several splits is divided among them. Averaging risks
    across splits before choosing an arm would leak the patient's outcome into the choice.
    """

    def __init__(self, outcomes: StoredOutcomes, test_indices: Array, max_horizon: float) -> None:
        assert outcomes.arm is not None and outcomes.propensity is not None
        arm_sizes = np.bincount(outcomes.arm[np.unique(test_indices)], minlength=len(outcomes.arms))
        is_large = arm_sizes >= MIN_ARM_SIZE
        self.is_arm_compared = is_large if is_large.sum() > 1 else np.ones_like(is_large)
        self.is_row_included = self.is_arm_compared[outcomes.arm[test_indices]]
        rows = test_indices[self.is_row_included]
        outcome = outcomes.outcome.take(rows)
        self.has_competing_risks = bool(outcome.competing_causes)
        self._arms, self._arm = outcomes.arms, outcomes.arm[rows]
        self._propensity = outcomes.propensity[rows]
        # Without ids, equal `patient` values mean identical rows, which may be different patients.
        patient = outcomes.patient[rows] if len(outcomes.ids) else rows
        self.patient_fraction = 1 / np.bincount(patient)[patient]
        received_propensity = self.select_received_arm(self._propensity)
        self.weight = self.patient_fraction / np.maximum(received_propensity, MIN_PROPENSITY)
        self.groups = PolicyGroups(outcome, self._arm, self.weight)
        limit = self.groups.get_follow_up_limit()
        self.horizon = max_horizon if max_horizon <= limit else round_time_down(limit)
        self._restricted_mean = RestrictedMean(outcome, self._arm, self.weight, self.horizon)
        self.fixed_policies = {
            self._arms[arm]: self.estimate_policy(self._arm == arm) for arm in np.unique(self._arm)
        }
        """The value of giving every patient one arm, by the arm's name."""

    def select_received_arm(self, by_arm: Array) -> Array:
        return by_arm[np.arange(len(by_arm)), self._arm]

    def estimate_policy(self, followed: Array) -> PolicyEstimate:
        """Estimate a policy's value. `followed` is its probability of each row's received arm."""
        weight = self.weight * followed
        mean = self._restricted_mean.estimate_policy_value(followed)
        return PolicyEstimate(mean, weight / weight.sum())

    def iter_warnings(self) -> Iterator[WarningRecord]:
        arms = zip(self._arms, self.is_arm_compared, self._propensity.T, strict=True)
        for name, is_compared, propensity in arms:
            is_unlikely = propensity < POOR_OVERLAP_THRESHOLD
            fraction = float(np.average(is_unlikely, weights=self.patient_fraction))
            if not is_compared:
                yield create_warning(
                    "small_arm",
                    "Arm {arm} has fewer than {min_size} held-out patients. They are excluded from "
                    "the treatment results, and recommendations are limited to the other arms.",
                    arm=name,
                    min_size=MIN_ARM_SIZE,
                )
            elif fraction > MAX_POOR_OVERLAP_FRACTION:
                yield create_warning(
                    "poor_overlap",
                    "{fraction:.0%} of held-out patients have a propensity below {threshold:.1%} "
                    "for arm {arm}. The treatment results do not apply to them.",
                    fraction=fraction,
                    threshold=POOR_OVERLAP_THRESHOLD,
                    arm=name,
                )
