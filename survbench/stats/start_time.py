"""The start time on which curves and scores are conditioned under delayed entry."""

import math
from dataclasses import replace

import numpy as np

from survbench.data.outcome import Outcome
from survbench.records import Array

MIN_START_ROW_COUNT = 50

MIN_START_FRACTION, MAX_START_FRACTION = 0.05, 0.5
"""Bounds of the number at risk at the start time, as fractions of the largest risk set."""


def select_start_time(outcome: Outcome) -> float:
    """Return the time on which curves are conditioned: 0 unless entry is delayed.

    One event in a small early risk set distorts the whole curve, so this is the first time with
    `MIN_START_ROW_COUNT` rows at risk, within the bounds above. It is rounded up.
    """
    if outcome.entry is None or outcome.is_start_stop:
        return 0.0
    entry = np.sort(outcome.entry)
    at_risk = np.arange(1, len(entry) + 1) - np.searchsorted(np.sort(outcome.time), entry, "right")
    required_count = np.clip(
        MIN_START_ROW_COUNT, MIN_START_FRACTION * at_risk.max(), MAX_START_FRACTION * at_risk.max()
    )
    start_time = float(entry[np.argmax(at_risk >= required_count)])
    decimal_count = 2 - math.floor(math.log10(np.median(outcome.time - outcome.entry)))
    rounded_up = math.ceil(round(start_time * 10**decimal_count, 6)) / 10**decimal_count
    return max(round(rounded_up, decimal_count), 0.0)


def condition_on_start(outcome: Outcome, start_time: float) -> tuple[Array, Outcome]:
    """Return the mask of the rows followed beyond `start_time`, and their outcome from then."""
    if outcome.entry is None or outcome.is_start_stop:
        return np.ones(len(outcome), bool), outcome
    mask = outcome.time > start_time
    return mask, replace(outcome, entry=np.maximum(outcome.entry, start_time)).take(mask)
