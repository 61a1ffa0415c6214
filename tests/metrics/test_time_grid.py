"""The time grid, the start time and the checks of requested times."""

from dataclasses import replace

import numpy as np
import pytest

from scripts.validation.scoring.outcome_simulation import simulate_sample
from survbench.config.scoring import ScoringConfig
from survbench.data.outcome import Outcome
from survbench.errors import InputError
from survbench.metrics.time_grid import build_time_grid, get_start_time


def simulate_outcome(kind):
    return simulate_sample(kind, 1000, np.random.default_rng(0)).outcome


@pytest.mark.parametrize("scoring", [{"times": (1, 9)}, {"times": (10,)}, {"until": 9}])
def test_horizon_without_survivors_raises(scoring):
    with pytest.raises(InputError, match=rf"scoring.{next(iter(scoring))}.*below 9"):
        build_time_grid(Outcome(np.arange(10.0), np.ones(10, bool)), ScoringConfig(**scoring))


def test_horizon_may_equal_last_censoring_time():
    outcome = Outcome(np.arange(10.0).clip(max=5), np.arange(10) < 5)
    assert build_time_grid(outcome, ScoringConfig(times=(5,), until=5))[-1] == 5
    with pytest.raises(InputError, match="up to 5"):
        build_time_grid(outcome, ScoringConfig(times=(5.01,)))


def test_coarse_grid_has_only_recorded_times():
    outcome = simulate_outcome("censored")
    grid = build_time_grid(replace(outcome, time=np.ceil(2 * outcome.time)), ScoringConfig())
    assert len(grid) > 3 and grid.tolist() == list(range(1, len(grid) + 1))


@pytest.mark.parametrize("origin", [0, 50, 1990])
def test_grid_follows_start_time_on_any_time_scale(origin):
    outcome = simulate_outcome("entry")
    outcome = replace(outcome, time=origin + outcome.time, entry=origin + outcome.entry)
    start_time, grid = (
        get_start_time(outcome, ScoringConfig()),
        build_time_grid(outcome, ScoringConfig()),
    )
    assert 50 <= np.sum((outcome.entry <= start_time) & (outcome.time > start_time)) <= 55
    assert start_time < grid[0] and len(grid) > 25


def test_start_time_is_zero_if_many_enter_at_origin():
    outcome = simulate_outcome("entry")
    outcome = replace(outcome, entry=outcome.entry * (np.arange(1000) >= 100))
    assert get_start_time(outcome, ScoringConfig()) == 0


@pytest.mark.parametrize(
    ("kind", "scoring", "message"),
    [
        ("censored", {"start": 0.5}, "scoring.start applies only to delayed entry"),
        ("entry", {"start": 0}, "at least the first entry time"),
        ("entry", {"start": 99}, "below the last event time"),
        ("entry", {"start": 0.5, "times": (0.5,)}, "not after the start time.*above 0.5"),
    ],
)
def test_invalid_start_time_raises(kind, scoring, message):
    with pytest.raises(InputError, match=message):
        build_time_grid(simulate_outcome(kind), ScoringConfig(**scoring))
