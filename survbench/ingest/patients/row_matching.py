"""Counts of rows that match in outcome and predictors, beside the counts that chance explains.

Only rows with an event are counted. Censoring times can be fixed by predictors, such as the date
of diagnosis, so matching censored rows are no evidence of a repeated patient.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survbench.data.outcome import CENSORED, Outcome
from survbench.ingest.grouping import combine_codes, find_first_rows
from survbench.records import Array

_MAX_COLUMNS = 200
_MAX_PERMUTATIONS = 10
_MIN_MATCH_FRACTION = 0.02
_MAX_SIMILARITY_ROWS = 10_000
_NEAR_QUANTILE = 0.002
_RANDOM_PAIR_COUNT = 10_000


class MatchCount(NamedTuple):
    observed: int
    expected: float
    """The mean count after the outcomes are permuted."""
    total: int

    @property
    def exceeds_chance(self) -> bool:
        has_many_matches = self.observed > 4 * self.expected + 3 * self.expected**0.5 + 2
        # Predictors that affect the outcome also produce a few more matches than a permutation.
        has_many_matches &= not self.expected or self.observed >= _MIN_MATCH_FRACTION * self.total
        has_few_others = self.total - self.expected > 50 * (self.total - self.observed) + 20
        return has_many_matches or has_few_others

    def format_evidence(self, relation: str) -> str:
        return (
            f"{self.observed:,} of {self.total:,} rows with an event {relation}, where chance "
            f"explains {self.expected:,.0f}"
        )


def hash_event_rows(x: Array, outcome: Outcome, salt: int = 0) -> Array:
    """Return a 32-bit hash of each row with an event."""
    return _combine_hashes(*_hash_parts(x, outcome, salt))


def count_shared_rows(x: Array, outcome: Outcome, hashes: Array, salt: int = 0) -> MatchCount:
    """Count the rows with an event whose `hash_event_rows` value is in `hashes`."""
    return _count_matches(x, outcome, salt, lambda own: int(np.isin(own, hashes).sum()))


def count_repeated_rows(x: Array, outcome: Outcome) -> MatchCount:
    """Count the rows with an event that equal an earlier row."""
    return _count_matches(x, outcome, 0, lambda own: int(np.sum(np.diff(np.sort(own)) == 0)))


def count_similar_rows(x: Array, outcome: Outcome, patient: Array) -> MatchCount:
    """Count the rows with an event that have another patient's outcome and nearly their values.

    Two rows are near if few random pairs are as close, in the continuous columns.
    """
    rows, values = _sample_continuous_values(x, outcome)
    if values.shape[1] < 3:
        return MatchCount(0, 0.0, len(rows))
    values = np.nan_to_num((values - np.nanmean(values, axis=0)) / np.nanstd(values, axis=0))

    def compute_distances(left: Array, right: Array) -> Array:
        return np.abs(values[left] - values[right]).sum(axis=1)

    group = combine_codes(outcome.time[rows], outcome.status[rows])
    order = np.lexsort((values.sum(axis=1), group))
    left, right = order[:-1], order[1:]
    is_pair = (group[left] == group[right]) & (patient[rows[left]] != patient[rows[right]])
    rng = np.random.default_rng(0)
    first, second = rng.integers(len(rows), size=(2, _RANDOM_PAIR_COUNT))
    if not (is_pair.any() and (is_random := group[first] != group[second]).any()):
        return MatchCount(0, 0.0, len(rows))
    threshold = np.quantile(compute_distances(first[is_random], second[is_random]), _NEAR_QUANTILE)
    observed = np.sum(compute_distances(left[is_pair], right[is_pair]) < threshold)
    # The same search, among groups of the same sizes that share no outcome.
    order = np.lexsort((values.sum(axis=1), rng.permutation(group)))
    is_near = compute_distances(order[:-1], order[1:]) < threshold
    expected = max(np.sum(is_near & (np.diff(np.sort(group)) == 0)), 0.01 * len(rows))
    return MatchCount(int(observed), float(expected), len(rows))


def count_partly_repeated_rows(x: Array, outcome: Outcome) -> MatchCount:
    """Count the rows with an event that equal an earlier row in the continuous columns.

    A row per treatment or per endpoint differs from the patient's others in a discrete column.
    """
    rows, values = _sample_continuous_values(x, outcome)
    # Wholly identical rows are the subject of `count_repeated_rows`.
    distinct = find_first_rows(
        hash_event_rows(x[np.ix_(rows, _select_columns(x))], outcome.take(rows))
    )
    matches = count_repeated_rows(values[distinct], outcome.take(rows[distinct]))
    is_informative = values.shape[1] and matches.expected < 0.1 * len(rows) < matches.observed
    return matches if is_informative else MatchCount(0, 0.0, len(rows))


def _sample_continuous_values(x: Array, outcome: Outcome) -> tuple[Array, Array]:
    """Return rows with an event, and their values in the columns with over 20 distinct values."""
    rows = np.flatnonzero(outcome.status != CENSORED)
    rows = rows[np.argsort(outcome.time[rows], kind="stable")]
    if len(rows) > _MAX_SIMILARITY_ROWS:  # runs of equal times stay together
        rows = rows[np.arange(len(rows)) // 100 % (1 + len(rows) // _MAX_SIMILARITY_ROWS) == 0]
    values = x[np.ix_(rows, _select_columns(x))]
    return rows, values[:, [len(np.unique(column[:1000])) > 20 for column in values.T]]


def _count_matches(
    x: Array, outcome: Outcome, salt: int, count: Callable[[Array], int]
) -> MatchCount:
    predictor_hashes, outcome_hashes = _hash_parts(x, outcome, salt)
    observed = count(_combine_hashes(predictor_hashes, outcome_hashes))
    rng, counts = np.random.default_rng(0), []
    permutation_count = 1 + min(_MAX_PERMUTATIONS - 1, 100_000 // max(len(outcome_hashes), 1))
    for _ in range(permutation_count if observed else 0):
        order = rng.permutation(len(outcome_hashes))  # a cycle, so no row keeps its own outcome
        counts.append(
            count(_combine_hashes(predictor_hashes[order], outcome_hashes[np.roll(order, 1)]))
        )
    return MatchCount(observed, sum(counts) / permutation_count, len(outcome_hashes))


def _select_columns(x: Array) -> Array:
    return np.arange(0, x.shape[1], 1 + x.shape[1] // _MAX_COLUMNS)


def _hash_parts(x: Array, outcome: Outcome, salt: int) -> tuple[Array, Array]:
    """Hash the predictors and the outcome of each row with an event, in single precision."""
    rows = np.flatnonzero(outcome.status != CENSORED)
    parts = []
    for columns in (
        [x[rows, j] for j in _select_columns(x)],
        [outcome.time[rows], outcome.status[rows]],
    ):
        hashes = np.full(len(rows), salt, dtype=np.uint64)
        for values in columns:
            rounded = np.clip(np.nan_to_num(values, nan=-3e38), -3e38, 3e38).astype(np.float32) + 0
            hashes = _mix_bits(hashes ^ rounded.view(np.uint32))
        parts.append(hashes)
    return parts[0], parts[1]


def _combine_hashes(predictor_hashes: Array, outcome_hashes: Array) -> Array:
    return _mix_bits(_mix_bits(predictor_hashes) ^ outcome_hashes).astype(np.uint32)


def _mix_bits(state: Array) -> Array:
    """Apply one step of SplitMix64 (Steele, Lea and Flood 2014)."""
    state = state + np.uint64(0x9E3779B97F4A7C15)
    state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> 31
